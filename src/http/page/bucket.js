// The second copy: who owns it, how far behind it is, and what only it holds.

import { h } from "./dom.js";
import { Limit, alert, facts, figures, heading, table, topicLink } from "./parts.js";
import { sentence, shown } from "./text.js";
import { ago, count, number, size, span } from "./words.js";

const limit = new Limit(20);

/** @param {Api.Outline} outline */
export function bucketView({ status: { bucket }, topics }) {
  if (!bucket) {
    return [
      heading("Bucket"),
      h(
        "section.card",
        h(
          "p",
          "This broker has no bucket, so its disk holds the only copy. With the setting ",
          h("code", "bucket.url"),
          ", an S3 bucket holds a second one, from which another machine can take over.",
        ),
      ),
    ];
  }
  const { requests, outage, failure, lag_ms: lagMs, last_checkpoint_ms: checkpointMs } = bucket;
  const remote = topics.filter((it) => it.remote_bytes > 0).sort((a, b) => b.remote_bytes - a.remote_bytes);
  const acks =
    bucket.acks === "wait"
      ? "Once the disk and the bucket have a write, so a takeover loses none that was acknowledged"
      : "Once the disk has a write, so a takeover loses those that the bucket lacks";
  return [
    heading("Bucket", h("p.soft", shown(bucket.url))),
    outage && alert(`The bucket has been down for ${span(outage.for_ms)}.`, sentence(outage.cause)),
    failure && alert("Checkpoints fail, so nothing is erased in the bucket.", sentence(failure)),
    figures({
      State: h(
        "span",
        { id: "bucket-state", class: outage || failure ? "stone" : "well" },
        outage ? "down" : failure ? "failing" : "up",
      ),
      "Behind the disk by": lagMs < 1000 ? `${lagMs} ms` : span(lagMs),
      "Last checkpoint": checkpointMs === null ? "none yet" : ago(checkpointMs),
      Standby: bucket.has_standby ? "watching" : "none",
    }),
    h(
      "section.card",
      facts({
        Owner: [shown(bucket.owner), `, in epoch ${bucket.epoch}`],
        Acknowledges: `${acks} (bucket.acks=${bucket.acks})`,
        "Waiting to be sent": size(bucket.buffered_bytes),
        "Since the start":
          `${number(requests.get)} GET, ${number(requests.put)} PUT, ${number(requests.list)} LIST and ` +
          `${number(requests.delete)} DELETE, with ${count(requests.failed, "failure")}`,
        Transferred: `${size(requests.bytes_sent)} sent, ${size(requests.bytes_received)} received`,
      }),
    ),
    remote.length > 0 &&
      h(
        "section.card",
        h("h3", "Topics that are partly off the disk"),
        table(limit.of(remote), (it) => it.id, {
          Topic: (it) => topicLink(it.topic),
          "#Size": (it) => size(it.size_bytes),
          "#Only in the bucket": (it) => size(it.remote_bytes),
        }),
        limit.rest(remote, "topic"),
      ),
  ];
}
