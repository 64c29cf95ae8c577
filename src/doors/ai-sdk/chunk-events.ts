import type { FinishEvent, StreamEvent, Usage } from '../../core/events.ts';
import { asNumber, asObject, asString, isObject, isTooDeep, MAX_NESTING } from '../../core/json.ts';
import { type Failure, StreamError } from '../../core/stream-error.ts';
import { CHUNK_HEAD, type UiChunk, WHOLE_CHUNK } from '../../sessions/ui-transcript.ts';
import { finishReasonOf } from './finish-reasons.ts';

/** The text fields that events are made from. A chunk of a type that is not here is passed on unread. */
const REQUIRED: ReadonlyMap<string, string[]> = new Map([
  ['text-delta', ['id', 'delta']],
  ['reasoning-delta', ['id', 'delta']],
  ['tool-input-start', ['toolCallId', 'toolName']],
  ['tool-input-delta', ['toolCallId', 'inputTextDelta']],
  ['tool-input-available', ['toolCallId', 'toolName']],
  ['tool-input-error', ['toolCallId', 'toolName', 'errorText']],
  ['tool-approval-request', ['toolCallId', 'approvalId']],
  ['tool-output-available', ['toolCallId']],
  ['tool-output-error', ['toolCallId', 'errorText']],
  ['tool-output-denied', ['toolCallId']],
  ['source-url', ['sourceId', 'url']],
  ['source-document', ['sourceId', 'mediaType']],
  ['file', ['url', 'mediaType']],
  ['error', ['errorText']],
]);

interface Call {
  index: number;
  name: string;
  hasArguments: boolean;
  isComplete: boolean;
}

/**
 * Turns an agent's chunks into a run's events, which every door can read. What the events have no field for goes
 * beside them in extras, from which `ChunkRestorer` gets each chunk back as it was.
 */
export class ChunkEvents {
  readonly #runId: string;
  readonly #continuedId: string | undefined;
  readonly #calls = new Map<string, Call>();
  #callCount = 0;
  #hasStarted = false;
  #rawFinishReason: string | null = null;
  #usage: Usage | null = null;

  constructor(runId: string, continuedId: string | undefined) {
    this.#runId = runId;
    this.#continuedId = continuedId;
  }

  of(value: unknown): StreamEvent[] {
    const chunk = checked(value);
    if (chunk.type.startsWith('data-') && chunk.transient) return [whole(chunk)];
    if (chunk.type === 'start') return [this.#start(chunk)];
    return this.#hasStarted ? this.#convert(chunk) : [this.#start({ type: 'start' }), ...this.#convert(chunk)];
  }

  finish(): FinishEvent {
    const raw = this.#rawFinishReason;
    return {
      type: 'finish',
      finishReason: finishReasonOf(raw),
      rawFinishReason: raw,
      usage: this.#usage,
      sessionId: null,
    };
  }

  /** The message gets its id once, because a client that resumes starts a new message whenever the id changes. */
  #start({ messageId, ...chunk }: UiChunk): StreamEvent {
    this.#noteUsage(chunk);
    if (this.#hasStarted) return whole(chunk);
    this.#hasStarted = true;
    return whole({ ...chunk, messageId: this.#continuedId ?? (asString(messageId) || this.#runId) });
  }

  #convert(chunk: UiChunk): StreamEvent[] {
    const id = asString(chunk.toolCallId);
    switch (chunk.type) {
      case 'text-delta':
      case 'reasoning-delta': {
        const type = chunk.type === 'text-delta' ? 'text' : 'reasoning';
        const event = { type, text: chunk.delta, part: chunk.id } as StreamEvent;
        return chunk.providerMetadata === undefined ? [event] : [head(chunk, 'delta'), event];
      }
      case 'tool-input-start':
        this.#beginCall(chunk);
        return [whole(chunk), this.#piece(id, '')];
      case 'tool-input-delta':
        if (!this.#calls.has(id) || chunk.inputTextDelta === '') return [whole(chunk)];
        return [this.#piece(id, asString(chunk.inputTextDelta))];
      case 'tool-input-available':
        return this.#completeCall(chunk);
      case 'tool-input-error':
        return [...this.#completeCall(chunk), failedCall(id, chunk.errorText)];
      case 'tool-approval-request':
        return [whole(chunk), { type: 'approval', id, approvalId: asString(chunk.approvalId) }];
      case 'tool-output-available':
        // A tool that is cut off after a preliminary output has no result.
        if (chunk.preliminary) return [whole(chunk)];
        return [head(chunk, 'output'), { type: 'tool-result', id, output: chunk.output ?? null, isError: false }];
      case 'tool-output-error':
        return [whole(chunk), failedCall(id, chunk.errorText)];
      case 'tool-output-denied':
        // The user's refusal of an earlier run's call is already in this run's input.
        return this.#calls.has(id) ? [whole(chunk), failedCall(id, 'The call was not allowed.')] : [whole(chunk)];
      case 'source-url':
      case 'source-document': {
        const { sourceId, url, title, mediaType, filename } = chunk;
        const known = Object.entries({ url, title, mediaType, filename }).filter(
          ([, text]) => typeof text === 'string',
        );
        return [whole(chunk), { type: 'source', id: asString(sourceId), ...Object.fromEntries(known) }];
      }
      case 'file':
        return [head(chunk, 'url'), { type: 'file', mediaType: asString(chunk.mediaType), url: asString(chunk.url) }];
      case 'start-step':
        return [whole(chunk), { type: 'step' }];
      case 'reset-step':
        return [{ type: 'reset', reason: 'agent' }, whole(chunk)];
      case 'finish':
        this.#rawFinishReason = asString(chunk.finishReason) || this.#rawFinishReason;
        this.#noteUsage(chunk);
        return [whole(chunk)];
      case 'message-metadata':
        this.#noteUsage(chunk);
        return [whole(chunk)];
      case 'abort':
        return [whole(chunk), failure({ code: 'aborted', message: asString(chunk.reason) || 'The agent stopped' })];
      case 'error':
        return [failure({ code: 'provider', message: asString(chunk.errorText) })];
      default:
        return chunk.type.startsWith('data-') ? dataEvents(chunk) : [whole(chunk)];
    }
  }

  #beginCall({ toolCallId, toolName }: UiChunk): Call {
    const call = { index: this.#callCount++, name: asString(toolName), hasArguments: false, isComplete: false };
    this.#calls.set(asString(toolCallId), call);
    return call;
  }

  #piece(id: string, piece: string): StreamEvent {
    const call = this.#calls.get(id) as Call;
    call.hasArguments ||= piece !== '';
    return { type: 'tool-delta', index: call.index, id, name: call.name, arguments: piece };
  }

  #completeCall(chunk: UiChunk): StreamEvent[] {
    const id = asString(chunk.toolCallId);
    const begun = this.#calls.get(id);
    const call = begun?.isComplete === false ? begun : this.#beginCall(chunk);
    const text = JSON.stringify(chunk.input === undefined ? {} : chunk.input);
    call.isComplete = true;
    return [
      head({ input: {}, ...chunk }, 'input'),
      // Doors that stream a call read only its pieces.
      ...(call.hasArguments ? [] : [this.#piece(id, text)]),
      { type: 'tool-call', id, name: asString(chunk.toolName), arguments: text },
    ];
  }

  /** No chunk has a field for usage, so it is read from the message's metadata. */
  #noteUsage({ messageMetadata }: UiChunk): void {
    const { totalUsage, usage } = asObject(messageMetadata);
    const reported = asObject(totalUsage ?? usage);
    const [inputTokens, outputTokens] = [asNumber(reported.inputTokens), asNumber(reported.outputTokens)];
    if (inputTokens === undefined || outputTokens === undefined) return;
    const cachedTokens = asNumber(asObject(reported.inputTokenDetails).cacheReadTokens);
    const reasoningTokens = asNumber(asObject(reported.outputTokenDetails).reasoningTokens);
    this.#usage = { inputTokens, outputTokens, cachedTokens, reasoningTokens };
  }
}

/** The chunk as a plain route would send it: a copy in JSON's terms, which the agent can no longer change. */
function checked(value: unknown): UiChunk {
  if (!isObject(value) || typeof value.type !== 'string') throw malformed('something that is not a UI message chunk');
  const missing = REQUIRED.get(value.type)?.find((field) => typeof value[field] !== 'string');
  if (missing) throw malformed(`a ${value.type} chunk with no ${missing}: return toUIMessageStream()`);
  // Nearly every chunk is one of these, and holds only texts.
  if (value.type.endsWith('-delta') && REQUIRED.has(value.type) && value.providerMetadata === undefined)
    return value as UiChunk;
  if (isTooDeep(value))
    throw new StreamError({ code: 'too_large', message: `A chunk nests deeper than ${MAX_NESTING} levels` });
  return JSON.parse(JSON.stringify(value));
}

function malformed(what: string): StreamError {
  return new StreamError({ code: 'malformed', message: `The agent sent ${what}` });
}

function whole(chunk: UiChunk): StreamEvent {
  return { type: 'extra', name: WHOLE_CHUNK, value: chunk };
}

/** The chunk without the field that the next event holds, so that the log has a large value only once. */
function head(chunk: UiChunk, field: string): StreamEvent {
  const { [field]: bulk, ...value } = chunk;
  return bulk === undefined ? whole(chunk) : { type: 'extra', name: CHUNK_HEAD, value };
}

function dataEvents(chunk: UiChunk): StreamEvent[] {
  const { type, id, data = null } = chunk;
  const name = type.slice('data-'.length);
  return [head(chunk, 'data'), { type: 'data', name, ...(typeof id === 'string' && { id }), value: data }];
}

function failedCall(id: string, output: unknown): StreamEvent {
  return { type: 'tool-result', id, output, isError: true };
}

function failure(reason: Failure): StreamEvent {
  return { type: 'error', error: new StreamError(reason) };
}
