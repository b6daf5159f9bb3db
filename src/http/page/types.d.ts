// The types that the scripts' comments name. This file is not served.

type Child = import("./dom.js").Shape | string | number | bigint | boolean | null | undefined | Child[];
/** Attributes, `on...` handlers, and `key`. */
type Props = Record<string, any>;

interface JSON {
  rawJSON(text: string): unknown;
}

/** The fields of `src/inspect`'s answers that the page uses. */
declare namespace Api {
  /** A bigint only where a number would round it. */
  type Int = number | bigint;
  type Encoding = "text" | "hex" | "base64";
  type Role = "live" | "tombstone" | "superseded" | "aborted" | "uncommitted" | "expired" | "marker";

  interface Question {
    query?: Record<string, string | Int | boolean>;
    body?: object;
  }
  /** It has neither until the broker answers. */
  interface Answer<T> {
    data?: T;
    error?: Error;
  }

  interface Outline {
    status: Status;
    topics: Topic[];
    misses: Miss[];
    misses_omitted: number;
    user: string | null;
    is_limited: boolean;
    may_list_clients: boolean;
    kafka_host: string;
    kafka_port: number;
  }
  interface Topic {
    topic: string;
    id: string;
    layout: string;
    cleanup_policy: string;
    compacted: boolean;
    delete_retention_ms: Int;
    max_compaction_lag_ms: Int | null;
    tombstone_hold_max_ms: Int;
    partition_count: number;
    size_bytes: number;
    remote_bytes: number;
    tombstones: number;
    may_read: boolean;
    may_delete: boolean;
    produced_bytes: number;
    produced_records: number;
    fetched_bytes: number;
  }
  interface Miss {
    group: string;
    topic: string;
    partitions: number[];
    cure: string;
  }

  interface Status {
    cluster_id: string;
    data_dir: string;
    version: string;
    now_ms: number;
    health: { state: string; reasons: string[] };
    promises_off: string[];
    bucket?: Bucket;
    topics: { partitions?: Partition[] }[];
    groups: GroupStatus[];
    omitted: Omitted;
    stray_tombstones?: number;
    sampled_tombstones?: number;
    stray_cure?: string | null;
  }
  interface Omitted {
    groups: number;
    positions: number;
  }
  interface Partition {
    partition: number;
    end_offset: Int;
    size_bytes: number;
    live_keys: number | null;
    erase_due_ms: Int | null;
    purge_due_ms: Int | null;
    waits_for: string[];
    held_for: string[];
    failure: string | null;
    cleaning: boolean;
    segments: Segment[];
  }
  interface Segment {
    base_offset: Int;
    end_offset: Int;
    size_bytes: number;
    state: string;
    tombstones: number;
  }
  interface GroupStatus {
    group: string;
    positions: Position[];
  }
  interface Position {
    partition: number;
    offset: Int;
    lag: Int;
  }
  interface Bucket {
    url: string;
    acks: string;
    owner: string;
    epoch: Int;
    has_standby: boolean;
    lag_ms: number;
    buffered_bytes: number;
    last_checkpoint_ms: number | null;
    requests: Record<"get" | "put" | "list" | "delete" | "failed" | "bytes_sent" | "bytes_received", number>;
    outage: { for_ms: number; cause: string } | null;
    failure: string | null;
  }
  interface Compaction {
    done: boolean;
    reasons: string[];
    records_removed: number;
    bytes_freed: number;
  }

  /** An encoding that is left out is `text`. */
  interface Keyed {
    key: string | null;
    key_encoding?: Encoding | null;
  }
  interface Valued {
    value: string | null;
    value_encoding?: Encoding | null;
    value_bytes?: number | null;
  }
  interface Header extends Valued {
    name: string;
    name_encoding?: Encoding;
  }
  interface Headed {
    headers: Header[];
    headers_omitted?: number;
  }
  interface Placed {
    partition: number;
    offset: Int;
    timestamp_ms: Int;
  }
  interface WholeRecord extends Keyed, Valued, Headed, Placed {}
  interface Keys {
    records: WholeRecord[];
    keyless: number;
    cursor: string | null;
  }
  interface Tail {
    first_offset: Int;
    end_offset: Int;
    records: TailRecord[];
  }
  interface TailRecord {
    offset: Int;
    key: string | null;
    value: string | null;
    role: Role;
  }
  interface Explanation {
    summary: string;
    versions: Version[];
    versions_omitted: number;
    mistakes: { message: string }[];
  }
  interface Version extends Valued, Headed, Placed {
    role: Role;
    headers_omitted: number;
    goes_at_ms: Int | null;
    fate: string;
  }

  interface SearchRequest {
    selectors: Record<string, string>[];
    topics: string | null;
    partial: boolean;
  }
  /** A search as the page holds it, with each topic's layout from just before. */
  interface Search {
    request: SearchRequest;
    job: string;
    running: AbortController | null;
    answer: Answer<Found>;
    layouts: Map<string, string>;
  }
  interface Searched {
    records: number;
    files: number;
    partitions: number;
    bytes: number;
  }
  interface Tally {
    matching_records: number;
    near_records: number;
    bytes_only_records: number;
    unjudged_records: number;
    matching_offset_metadata: number;
    fields_not_seen: string[];
    searched: Searched;
  }
  interface Found extends Tally {
    cluster_id: string;
    topics: { topic: string; matches: number; near_matches: number; keys_to_delete: number; bare_tombstones: number }[];
    matches: Match[];
    matches_omitted: number;
    near_matches: Match[];
    near_matches_omitted: number;
    unjudged: Match[];
    unjudged_omitted: number;
    offset_metadata: { group: string; topic: string | null; partition: number }[];
    doubts: string[];
  }
  interface Match extends Keyed, Placed {
    topic: string;
    role: Role | null;
    found_in: string[];
    near: string | null;
  }
  interface Receipt extends Tally {
    id: string;
    number: number;
    public_key: string;
    command: string;
    complete: boolean;
    cancelled: boolean;
    reasons: string[];
    at_ms: number;
    requested_by: string | null;
    requested_from: string;
    user?: string | null;
    reason: string | null;
    skipped_rows: number[];
    topics: {
      topic: string;
      matches: number;
      records_removed: number;
      tombstones_written: number;
      matches_left: number;
    }[];
    topics_not_searched?: string[];
    groups_yet_to_read: { group: string; topic: string; partition: number; offset: Int }[];
    groups_omitted: number;
    key_fate: string | null;
    cannot_reach: string[];
  }
  interface ReceiptList {
    public_key: string;
    receipts: Receipt[];
    next_after: number | null;
    running: Job[];
  }
  interface Job {
    id: string;
    job: string | null;
    command: string;
    done_bytes: number;
    total_bytes: number;
  }
  interface Verified {
    valid: boolean;
    reasons: string[];
    receipts: number;
    first_number: number | null;
    incomplete: number;
  }

  interface GroupList {
    groups: Group[];
    missed_deletes: { group: string; topic: string; partition: number }[];
    omitted: Omitted;
  }
  interface Group {
    group: string;
    state: string;
    kind: string;
    member_count: number | null;
    members: { member_id: string; instance_id: string | null; client_id: string; host: string }[];
    lag: Int | null;
    positions: {
      topic: string;
      partition: number;
      offset: Int | null;
      end_offset: Int | null;
      lag: Int | null;
      member: number | null;
    }[];
  }
  interface Clients {
    clients: Client[];
    omitted: number;
  }
  interface Client {
    address: string;
    user: string | null;
    client_id: string | null;
    software_name: string | null;
    software_version: string | null;
    connections: number;
    last_api: string | null;
    per_second: Record<"requests" | "errors" | "received_bytes" | "sent_bytes" | "throttled_ms", number>;
  }
}
