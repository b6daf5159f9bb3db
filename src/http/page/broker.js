// Whether the broker answers, its outline, and its clock.

import { ask, asError } from "./api.js";
import { redraw } from "./dom.js";

const POLL_MS = 1000;
/** A broker that is stopped or cut off takes the connection and says nothing. */
const PATIENCE_MS = 5000;

/** @type {Api.Answer<Api.Outline>} */
export let broker = {};
let answeredMs = 0;
let asked = 0;
let answered = 0;

/** The broker's time. */
export const now = () => (broker.data?.status.now_ms ?? 0) + performance.now() - answeredMs;

/** Asks for the outline now, as after a change. */
export async function look() {
  const turn = ++asked;
  const answer = await ask("outline", { signal: AbortSignal.timeout(PATIENCE_MS) }).then(
    (data) => ({ data }),
    (error) => ({ error: asError(error) }),
  );
  if (turn < answered) return;
  [broker, answered, answeredMs] = [answer, turn, performance.now()];
  redraw();
}

/** Each topic's layout as of now. It changes when a record is removed. */
export async function layouts() {
  await look();
  return new Map(broker.data?.topics.map(({ topic, layout }) => [topic, layout]));
}

export async function poll() {
  if (!document.hidden) await look();
  setTimeout(poll, POLL_MS);
}
