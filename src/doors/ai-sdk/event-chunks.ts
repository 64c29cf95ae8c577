import type { AnswerEvent, SourceEvent, TextEvent, ToolCall, ToolDeltaEvent } from '../../core/events.ts';
import { asString, isTooDeep, parseJson } from '../../core/json.ts';
import type { UiChunk } from '../../sessions/ui-transcript.ts';
import { UI_FINISH_REASONS } from './finish-reasons.ts';
import type { UiMessage } from './messages.ts';

/** Turns the events of a run that is not an agent's into UI message chunks. */
export class EventChunks {
  readonly #runId: string;
  /** The same on every replay, so that a replay replaces the message. */
  readonly #messageId: string;
  readonly #send: (chunk: UiChunk) => void;
  /** The id under which each of this step's calls was first shown: by its index, and by any id that it had later. */
  readonly #shownIds = new Map<number | string, string>();
  /** The message's calls. A client fails on a result for any other. */
  readonly #calls: Set<unknown>;
  /** The ids of the texts that have not ended, by their kind and name. */
  readonly #openTexts = new Map<string, { kind: string; id: string }>();
  #written: { kind: string; id: string } | undefined = undefined;
  #textCount = 0;
  #hasStarted = false;

  constructor(runId: string, continued: UiMessage | undefined, send: (chunk: UiChunk) => void) {
    this.#runId = runId;
    this.#messageId = continued?.id ?? runId;
    this.#calls = new Set(continued?.parts.map(({ toolCallId }) => toolCallId));
    this.#send = send;
  }

  add(event: AnswerEvent): void {
    if (event.type === 'start') return;
    const isFirst = !this.#hasStarted;
    this.start();
    switch (event.type) {
      case 'text':
      case 'refusal':
      case 'reasoning':
        this.#write(event);
        break;
      case 'tool-delta':
        this.#callPiece(event);
        break;
      case 'tool-call':
        this.#call(event);
        break;
      case 'tool-result': {
        const { id: toolCallId, output, isError } = event;
        if (!this.#calls.has(toolCallId)) break;
        if (!isError) this.#send({ type: 'tool-output-available', toolCallId, output });
        else
          this.#send({ type: 'tool-output-error', toolCallId, errorText: asString(output) || JSON.stringify(output) });
        break;
      }
      case 'approval':
        if (this.#calls.has(event.id))
          this.#send({ type: 'tool-approval-request', toolCallId: event.id, approvalId: event.approvalId });
        break;
      case 'source':
        this.#sendPart(sourceChunk(event));
        break;
      case 'file':
        this.#sendPart({ type: 'file', mediaType: event.mediaType, url: event.url });
        break;
      case 'data':
        this.#sendPart({ type: `data-${event.name}`, id: event.id, data: event.value });
        break;
      case 'step':
        if (isFirst) break;
        this.#endStep();
        this.#send({ type: 'start-step' });
        break;
      case 'finish':
        this.#endStep();
        this.#send({ type: 'finish', finishReason: UI_FINISH_REASONS[event.finishReason ?? 'stop'] });
        break;
    }
  }

  /** Begins the message, unless it has begun. */
  start(): void {
    if (this.#hasStarted) return;
    this.#hasStarted = true;
    this.#send({ type: 'start', messageId: this.#messageId, messageMetadata: { runId: this.#runId } });
    this.#send({ type: 'start-step' });
  }

  endTexts(): void {
    for (const key of this.#openTexts.keys()) this.#endText(key);
    this.#written = undefined;
  }

  #write({ type, text, part }: TextEvent): void {
    const kind = type === 'reasoning' ? type : 'text';
    if (part !== undefined || this.#written?.kind !== kind) {
      this.#leaveText();
      this.#written = this.#openTexts.getOrInsertComputed(part === undefined ? '' : `${kind} ${part}`, () => {
        const id = String(++this.#textCount);
        this.#send({ type: `${kind}-start`, id });
        return { kind, id };
      });
    }
    this.#send({ type: kind === 'text' ? 'text-delta' : 'reasoning-delta', id: this.#written.id, delta: text });
  }

  /** A text with no name ends here. One with a name may be gone back to until its step ends. */
  #leaveText(): void {
    this.#endText('');
    this.#written = undefined;
  }

  #endText(key: string): void {
    const text = this.#openTexts.get(key);
    this.#openTexts.delete(key);
    if (text) this.#send({ type: `${text.kind}-end`, id: text.id });
  }

  #sendPart(chunk: UiChunk): void {
    this.#leaveText();
    this.#send(chunk);
  }

  #endStep(): void {
    this.endTexts();
    this.#shownIds.clear();
    this.#send({ type: 'finish-step' });
  }

  #callPiece({ index, id, name, arguments: inputTextDelta }: ToolDeltaEvent): void {
    const toolCallId = this.#shownIds.getOrInsertComputed(index, () => {
      this.#sendPart({ type: 'tool-input-start', toolCallId: id, toolName: name });
      return id;
    });
    this.#shownIds.set(id, toolCallId);
    if (inputTextDelta !== '') this.#send({ type: 'tool-input-delta', toolCallId, inputTextDelta });
  }

  #call({ id, name: toolName, arguments: text }: ToolCall): void {
    if (!this.#shownIds.has(id)) this.#leaveText();
    const call = { toolCallId: this.#shownIds.get(id) ?? id, toolName };
    this.#calls.add(call.toolCallId);
    const input = parseJson(text.trim() || '{}');
    if (input !== undefined && !isTooDeep(input)) this.#send({ type: 'tool-input-available', ...call, input });
    else this.#send({ type: 'tool-input-error', ...call, input: text, errorText: 'The arguments are not valid JSON' });
  }
}

function sourceChunk({ id: sourceId, url, title, mediaType = 'text/plain', filename }: SourceEvent): UiChunk {
  if (url !== undefined) return { type: 'source-url', sourceId, url, title };
  return { type: 'source-document', sourceId, mediaType, title: title ?? filename ?? sourceId, filename };
}
