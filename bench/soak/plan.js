import { createHash } from 'node:crypto';
import { seededRandom } from '../../test/support/random.js';

export const TOKEN_MS = 500;
/** A run that is to be stopped has this many tokens to spare, so that only a lost Stop lets it finish. */
const SPARE_TOKENS = 100;

/** The longest answer and the relay's time limits, scaled so that a short soak reaches each of them too. */
export function timesFor(durationMs) {
  const share = (divisor, min, max) => Math.round(Math.min(Math.max(durationMs / divisor, min), max));
  return {
    answerMs: share(4, 1000, 90_000),
    idleTimeoutMs: share(20, 4000, 30_000),
    leaseMs: share(40, 4000, 15_000),
    retentionMs: share(10, 6000, 60_000),
  };
}

/** A sequence of its own for each name, so that a choice does not depend on the order in which things happen. */
export const randomFor = (...names) => seededRandom(createHash('sha1').update(names.join()).digest().readUInt32BE());

const failing = (kind, code) => (length) => ({ reply: { fault: { kind, afterEvents: length } }, endings: [code] });

/** By weight. An ending is an error's code, or `finish`. `stopAfter` counts the events read, `start` included. */
const FATES = [
  [10, () => ({ endings: ['finish'] })],
  [1, () => ({ refusals: 1, endings: ['finish'] })],
  [2, (length) => ({ stopAfter: length, spare: SPARE_TOKENS, endings: ['aborted'] })],
  [1, () => ({ stopAfter: 1, spare: SPARE_TOKENS, endings: ['aborted'] })],
  // A Stop that races completion.
  [1, (length) => ({ stopAfter: length + 1, endings: ['aborted', 'finish'] })],
  [1, failing('cut', 'truncated')],
  [1, failing('reset', 'truncated')],
  [1, failing('error', 'provider')],
  [1, failing('stall', 'timeout')],
].flatMap(([weight, fate]) => Array(weight).fill(fate));

/** What the model will say to one question, and what will go wrong. No two tokens of a soak are alike. */
export function planTurn(question, random, maxTokens) {
  const length = 1 + random(maxTokens);
  const { spare = 0, refusals = 0, reply, ...fate } = FATES[random(FATES.length)](length);
  const tokens = Array.from({ length: length + spare }, (_, at) => `${question}.${at} "词🌊"\n`);
  const script = tokens.flatMap((token) => [{ waitMs: TOKEN_MS }, token]);
  const splitBytes = random(10) === 0 ? 61 : undefined;
  return { question, tokens, refusals, reply: { script, splitBytes, ...reply }, ...fate };
}
