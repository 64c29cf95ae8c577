import { asArray, asNumber, asObject, asString, isObject, type JsonObject } from '../../core/json.ts';
import type { Failure } from '../../core/stream-error.ts';
import type { Dialect, DialectReader } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';
import { BARE } from '../framing.ts';
import { readUsage } from '../usage.ts';
import { ChatDeltas } from './openai-chat-deltas.ts';

/** Alibaba Cloud's native DashScope API, for models and for applications. */
export const dashscope: Dialect<'dashscope'> = {
  name: 'dashscope',
  holes: {
    request_id: true,
    usage: true,
    output: {
      text: true,
      session_id: true,
      choices: {
        message: {
          content: { '': true, text: true },
          reasoning_content: true,
          tool_calls: { function: { arguments: true } },
        },
      },
    },
  },
  recognises: ({ output }) =>
    isObject(output) && (Array.isArray(output.choices) || typeof output.text === 'string' || 'finish_reason' in output),
  open: (out) => new DashScopeReader(out),
};

/** Real pieces repeat each other by chance, as in "ha" and "haha", but neither once more nor for this many characters. */
const CONVINCING_REPEAT = 8;

const LOOKS_CUMULATIVE: Failure = {
  code: 'malformed',
  message: 'Each piece holds all the text so far: ask for incremental_output, or set cumulative to true',
};

class DashScopeReader implements DialectReader {
  readonly #out: Emitter;
  readonly #deltas: ChatDeltas;
  #isFinished = false;
  /** The last text, while every piece has started with the one before. */
  #snapshot: string | undefined;
  #hasGrown = false;

  constructor(out: Emitter) {
    this.#out = out;
    this.#deltas = new ChatDeltas(out);
    this.#snapshot = out.cumulative === undefined ? '' : undefined;
  }

  read(payload: JsonObject, eventType: string): void {
    const out = this.#out;
    if (!isObject(payload.output)) {
      out.unknown(eventType, payload);
      return;
    }
    const { output } = payload;
    const usage = asObject(asArray(asObject(payload.usage).models)[0] ?? payload.usage);
    readUsage(out, usage);
    const choices = asArray(output.choices).map(asObject);
    const first = choices.find((choice) => !asNumber(choice.index));
    for (const choice of choices) if (choice !== first) out.extra('choice', choice);

    const message = first === undefined ? { content: output.text } : asObject(first.message);
    this.#refuseSnapshots(message);
    this.#deltas.read(message, eventType === BARE);
    for (const name of ['search_info', 'thoughts', 'doc_references']) out.extra(name, output[name]);
    out.cite(asObject(output.search_info).search_results);
    out.cite(output.doc_references);
    const reason = asString(first?.finish_reason ?? output.finish_reason);
    // An unfinished answer has the string "null" for its reason.
    if (reason === '' || reason === 'null') return;
    // An answer too short to convince earlier, whose every piece held the one before.
    if (this.#hasGrown && this.#snapshot !== undefined) out.fail(LOOKS_CUMULATIVE);
    this.#isFinished = true;
    out.sessionId = asString(output.session_id) || null;
    out.stopFor(reason);
  }

  isComplete(): boolean {
    return this.#isFinished;
  }

  needsEveryPayload(): boolean {
    return this.#snapshot !== undefined;
  }

  /** Unless a request sets `incremental_output`, many models send all the text so far, and no field says so. */
  #refuseSnapshots({ content, reasoning_content: reasoning }: JsonObject): void {
    const last = this.#snapshot;
    if (last === undefined) return;
    const text = asString(content) || asString(asObject(asArray(content)[0]).text) || asString(reasoning);
    if (text === '') return;
    this.#snapshot = text.startsWith(last) ? text : undefined;
    if (this.#snapshot === undefined || last === '') return;
    const isConvincing = this.#hasGrown || last.length >= CONVINCING_REPEAT;
    this.#hasGrown ||= text.length > last.length;
    if (isConvincing) this.#out.fail(LOOKS_CUMULATIVE);
  }
}
