import type { FinishReason, StreamEvent, ToolCall } from '../../core/events.ts';
import { asString, isTooDeep, parseJson } from '../../core/json.ts';
import type { RunState } from '../../store/records.ts';
import { DONE_FRAME, EventRenderer, jsonFrame } from '../rendering.ts';
import { answeredToolOf, type UiMessage, type UiPart } from './messages.ts';

/** The name of the extra that holds the message which a run adds to. */
export const CONTINUED_MESSAGE = 'ui_message';

const FINISH_REASONS: Record<FinishReason, string> = {
  stop: 'stop',
  length: 'length',
  tool_calls: 'tool-calls',
  content_filter: 'content-filter',
  error: 'error',
  other: 'other',
};

/** Writes a run as UI message chunks. The message's id is the same on every replay, so that a replay replaces it. */
export class UiChunks extends EventRenderer {
  readonly #run: RunState;
  readonly #isResume: boolean;
  readonly #onFinish: () => void;
  /** The id under which each call was first shown. */
  readonly #callIds: string[] = [];
  #frames = '';
  #hasStarted = false;
  #openPart: 'text' | 'reasoning' | undefined = undefined;
  #partId = '0';
  #completedCalls = 0;

  constructor(run: RunState, trigger: 'submit' | 'resume', onFinish: () => void) {
    super();
    this.#run = run;
    this.#isResume = trigger === 'resume';
    this.#onFinish = onFinish;
  }

  protected renderEvent(event: StreamEvent): string {
    this.#add(event);
    const frames = this.#frames;
    this.#frames = '';
    return frames;
  }

  #add(event: StreamEvent): void {
    if (event.type === 'start') return;
    if (!this.#hasStarted) {
      this.#start(event.type === 'extra' && event.name === CONTINUED_MESSAGE ? (event.value as UiMessage) : undefined);
    }
    switch (event.type) {
      case 'text':
      case 'refusal':
      case 'reasoning':
        this.#piece(event.type === 'reasoning' ? 'reasoning' : 'text', event.text);
        break;
      case 'tool-delta':
        this.#callPiece(event.index, event);
        break;
      case 'tool-call':
        this.#call(this.#callIds[this.#completedCalls++] ?? event.id, event);
        break;
      case 'finish':
        this.#onFinish();
        this.#closePart();
        this.#send({ type: 'finish-step' });
        this.#end({ type: 'finish', finishReason: FINISH_REASONS[event.finishReason ?? 'stop'] });
        break;
      case 'error': {
        // A Stop is no error for a client that watches it happen. One that was away must learn that this is not all.
        const isWatchedStop =
          event.error.code === 'aborted' && !event.error.providerCode && this.#run.status === 'running';
        this.#closePart();
        this.#end(isWatchedStop ? { type: 'abort' } : { type: 'error', errorText: event.error.message });
        break;
      }
    }
  }

  #start(continued: UiMessage | undefined): void {
    this.#hasStarted = true;
    this.#send({ type: 'start', messageId: continued?.id ?? this.#run.id, messageMetadata: { runId: this.#run.id } });
    if (this.#isResume) for (const part of continued?.parts ?? []) this.#repeat(part);
    this.#send({ type: 'start-step' });
  }

  #repeat(part: UiPart): void {
    const { type, text, toolCallId, output, errorText } = part;
    // After invalid arguments, `ai` 6 keeps only their text.
    const input = part.input ?? part.rawInput ?? {};
    const toolName = answeredToolOf(part);
    if (type === 'step-start') {
      this.#send({ type: 'start-step' });
    } else if (type === 'text' || type === 'reasoning') {
      this.#piece(type, asString(text));
      this.#closePart();
    } else if (toolName !== undefined) {
      // Marked as the provider's for a moment, so that `onToolCall` does not run the tool again.
      this.#send({ type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: true });
      const result = errorText
        ? { type: 'tool-output-error', errorText }
        : { type: 'tool-output-available', output: output ?? null };
      this.#send({ ...result, toolCallId, providerExecuted: false });
    }
  }

  #piece(kind: 'text' | 'reasoning', delta: string): void {
    if (this.#openPart !== kind) {
      this.#closePart();
      this.#openPart = kind;
      this.#partId = String(Number(this.#partId) + 1);
      this.#send({ type: `${kind}-start`, id: this.#partId });
    }
    this.#send({ type: kind === 'text' ? 'text-delta' : 'reasoning-delta', id: this.#partId, delta });
  }

  #closePart(): void {
    if (this.#openPart) this.#send({ type: `${this.#openPart}-end`, id: this.#partId });
    this.#openPart = undefined;
  }

  #callPiece(index: number, { id, name, arguments: inputTextDelta }: ToolCall): void {
    if (this.#callIds[index] === undefined) {
      this.#closePart();
      this.#callIds[index] = id;
      this.#send({ type: 'tool-input-start', toolCallId: id, toolName: name });
    }
    if (inputTextDelta !== '')
      this.#send({ type: 'tool-input-delta', toolCallId: this.#callIds[index], inputTextDelta });
  }

  #call(toolCallId: string, { name: toolName, arguments: text }: ToolCall): void {
    const input = parseJson(text.trim() || '{}');
    if (input !== undefined && !isTooDeep(input))
      this.#send({ type: 'tool-input-available', toolCallId, toolName, input });
    else
      this.#send({
        type: 'tool-input-error',
        toolCallId,
        toolName,
        input: text,
        errorText: 'The arguments are not valid JSON',
      });
  }

  #end(chunk: object): void {
    this.#send(chunk);
    this.#frames += DONE_FRAME;
  }

  #send(chunk: object): void {
    this.#frames += jsonFrame(chunk);
  }
}
