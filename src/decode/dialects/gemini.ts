import { asArray, asNumber, asObject, asString, isObject, type JsonObject } from '../../core/json.ts';
import type { Dialect, DialectReader } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';
import type { OpenCall } from '../tool-calls.ts';

/** Gemini's `streamGenerateContent` on Google AI and Vertex AI, as SSE or as a JSON array. */
export const gemini: Dialect<'gemini'> = {
  name: 'gemini',
  holes: {
    responseId: true,
    createTime: true,
    modelVersion: true,
    usageMetadata: true,
    candidates: { content: { parts: { text: true } } },
  },
  recognises: (payload) =>
    Array.isArray(payload.candidates) || isObject(payload.promptFeedback) || isObject(payload.usageMetadata),
  open: (out) => new GeminiReader(out),
};

type Tree = Record<string | number, unknown>;

const PATH_STEP = /\.([^.[]+)|\[(\d+)\]|\['([^']*)'\]|\["([^"]*)"\]/g;

class GeminiReader implements DialectReader {
  readonly #out: Emitter;
  #isFinished = false;
  /** A call whose arguments arrive as values at JSON paths. */
  #partial: { call: OpenCall; root: Tree } | undefined = undefined;

  constructor(out: Emitter) {
    this.#out = out;
  }

  read(payload: JsonObject): void {
    const out = this.#out;
    const usage = asObject(payload.usageMetadata);
    out.usage(
      usage.promptTokenCount,
      usage.candidatesTokenCount,
      usage.cachedContentTokenCount,
      usage.thoughtsTokenCount,
    );
    for (const item of asArray(payload.candidates)) {
      const candidate = asObject(item);
      if ((asNumber(candidate.index) ?? 0) > 0) out.extra('candidate', candidate);
      else this.#candidate(candidate);
    }
    const blockReason = asString(asObject(payload.promptFeedback).blockReason);
    if (blockReason === '') return;
    this.#isFinished = true;
    out.stopFor(blockReason, 'content_filter');
    out.extra('promptFeedback', payload.promptFeedback);
  }

  /** Older models put a finish reason in every chunk, so only the end of the body ends the answer. */
  isComplete(): boolean {
    return this.#isFinished;
  }

  #candidate(candidate: JsonObject): void {
    const out = this.#out;
    for (const part of asArray(asObject(candidate.content).parts)) this.#part(asObject(part));
    out.extra('groundingMetadata', candidate.groundingMetadata);
    out.extra('citationMetadata', candidate.citationMetadata);
    out.cite(asObject(candidate.groundingMetadata).groundingChunks);
    // Google AI and Vertex AI name this list differently.
    const { citationSources, citations } = asObject(candidate.citationMetadata);
    out.cite(citationSources ?? citations);
    out.extra('urlContextMetadata', candidate.urlContextMetadata);
    out.extra('logprobsResult', candidate.logprobsResult);
    const finishReason = asString(candidate.finishReason);
    if (finishReason === '' || finishReason === 'FINISH_REASON_UNSPECIFIED') return;
    this.#isFinished = true;
    this.#closeCall();
    // Gemini says OTHER when it stops an answer early and does not tell why.
    out.stopFor(finishReason, finishReason === 'OTHER' ? 'error' : undefined);
    out.extra('finishMessage', candidate.finishMessage);
  }

  #part(part: JsonObject): void {
    const out = this.#out;
    if (isObject(part.functionCall)) {
      this.#call(part.functionCall);
    } else if (typeof part.text !== 'string') {
      out.extra('part', part);
      return;
    } else if (part.thought) {
      out.piece('reasoning', part.text);
    } else {
      out.text(part.text);
    }
    out.extra('thoughtSignature', part.thoughtSignature);
  }

  #call({ id, name, args, partialArgs, willContinue }: JsonObject): void {
    const out = this.#out;
    if (name) {
      this.#closeCall();
      const call = out.tools.open(asString(id), asString(name), willContinue || partialArgs ? '' : out.stringify(args));
      this.#partial = { call, root: { ...asObject(args) } };
    }
    for (const argument of asArray(partialArgs)) this.#setArgument(asObject(argument));
    if (!willContinue) this.#closeCall();
  }

  #setArgument(argument: JsonObject): void {
    const partial = this.#partial;
    if (partial === undefined) return;
    const { stringValue } = argument;
    const path = asString(argument.jsonPath);
    let parent: Tree = { root: partial.root };
    let key: string | number = 'root';
    for (const [, name, index, singleQuoted, doubleQuoted] of path.matchAll(PATH_STEP)) {
      const child: unknown = Object.hasOwn(parent, key) ? parent[key] : undefined;
      if (typeof child !== 'object' || child === null) define(parent, key, index === undefined ? {} : []);
      parent = parent[key] as Tree;
      key = name ?? singleQuoted ?? doubleQuoted ?? Number(index);
      if (Array.isArray(parent) && !(typeof key === 'number' && key <= parent.length)) {
        this.#out.fail({ code: 'malformed', message: 'A streamed argument skips a place in its array' });
        return;
      }
    }
    const text = typeof stringValue === 'string' ? asString(parent[key]) + stringValue : undefined;
    define(parent, key, text ?? argument.numberValue ?? argument.boolValue ?? null);
    this.#out.reserve(path.length + asString(stringValue).length);
  }

  #closeCall(): void {
    if (this.#partial === undefined) return;
    const { call, root } = this.#partial;
    this.#partial = undefined;
    if (!call.hasArguments) this.#out.tools.append(call, this.#out.stringify(root));
    this.#out.tools.complete(call);
  }
}

/** Unlike assignment, this treats a key named `__proto__` as data. */
function define(parent: Tree, key: string | number, value: unknown): void {
  Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
}
