import type { Ending, StreamEvent, ToolCall } from './events.ts';
import { TextBuffer } from './text-buffer.ts';

export interface Answer extends Ending {
  text: string;
  reasoning: string;
  refusal: string;
  /** Completed calls only. */
  toolCalls: ToolCall[];
}

const NO_ENDING: Readonly<Ending> = { finishReason: null, rawFinishReason: null, usage: null, sessionId: null };

/** Folds events into the `Answer` so far. */
export class AnswerBuilder {
  #text = new TextBuffer();
  readonly #reasoning = new TextBuffer();
  readonly #refusal = new TextBuffer();
  readonly #toolCalls: ToolCall[] = [];
  #ending: Ending = NO_ENDING;

  add(event: StreamEvent): void {
    switch (event.type) {
      case 'text':
        this.#text.add(event.text);
        break;
      case 'reasoning':
        this.#reasoning.add(event.text);
        break;
      case 'refusal':
        this.#refusal.add(event.text);
        break;
      case 'replace':
        this.#text = new TextBuffer();
        this.#text.add(event.text);
        break;
      case 'tool-call':
        this.#toolCalls.push({ id: event.id, name: event.name, arguments: event.arguments });
        break;
      case 'start':
        this.#ending = { ...this.#ending, sessionId: event.sessionId };
        break;
      case 'finish':
        this.end(event);
        break;
      case 'error':
        this.end(event.error.partial);
        break;
    }
  }

  /** Records how the stream ended, keeping a session id that only its start gave. */
  end({ finishReason, rawFinishReason, usage, sessionId }: Ending): Ending {
    this.#ending = { finishReason, rawFinishReason, usage, sessionId: sessionId ?? this.#ending.sessionId };
    return this.#ending;
  }

  build(): Answer {
    return {
      text: this.#text.toString(),
      reasoning: this.#reasoning.toString(),
      refusal: this.#refusal.toString(),
      toolCalls: [...this.#toolCalls],
      ...this.#ending,
    };
  }
}
