import type { Ending, StreamEvent, ToolCall } from './events.ts';
import { PartList } from './part-list.ts';
import { isTextPart, type Part } from './parts.ts';

export interface Answer extends Ending {
  /** That of all text parts, with nothing between them. Likewise `reasoning` and `refusal`. */
  text: string;
  reasoning: string;
  refusal: string;
  /** Completed calls only, those that ran on the server included. */
  toolCalls: ToolCall[];
  /** All that the answer holds, in order. */
  parts: Part[];
}

const NO_ENDING: Readonly<Ending> = { finishReason: null, rawFinishReason: null, usage: null, sessionId: null };

export function answerOf(parts: Part[], ending: Ending = NO_ENDING): Answer {
  const answer: Answer = { text: '', reasoning: '', refusal: '', toolCalls: [], parts, ...ending };
  for (const part of parts) {
    if (isTextPart(part)) answer[part.type] += part.text;
    else if (part.type === 'tool-call')
      answer.toolCalls.push({ id: part.id, name: part.name, arguments: part.arguments });
  }
  return answer;
}

/** Folds events into the `Answer` so far. */
export class AnswerBuilder {
  readonly #parts = new PartList();
  #ending: Ending = NO_ENDING;

  add(event: StreamEvent): void {
    switch (event.type) {
      case 'text':
      case 'reasoning':
      case 'refusal':
        this.#parts.write(event);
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
      default:
        this.#parts.add(event);
    }
  }

  /** Records how the stream ended, keeping a session id that only its start gave. */
  end({ finishReason, rawFinishReason, usage, sessionId }: Ending): Ending {
    this.#ending = { finishReason, rawFinishReason, usage, sessionId: sessionId ?? this.#ending.sessionId };
    return this.#ending;
  }

  build(): Answer {
    return answerOf(this.#parts.build(), this.#ending);
  }
}
