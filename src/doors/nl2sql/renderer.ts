import type { StreamEvent } from '../../core/events.ts';
import { asObject, asString } from '../../core/json.ts';
import { END_ANSWER, NO_TASK } from '../../decode/dialects/nl2sql.ts';
import { NL2SQLNode, toNL2SQLEvent } from '../../nl2sql/client/events.ts';
import { NOTE } from '../../nl2sql/service/pipeline.ts';
import { EventRenderer } from '../rendering.ts';

/** A pipeline's `message`, `dict`, `error` and `end` events. */
export class PipelineFrames extends EventRenderer {
  readonly #withNotes: boolean;
  /** Named in an ending that comes from outside the pipeline, such as a Stop. */
  #lastNode: string = NL2SQLNode.GET_REC_DATASET;

  constructor(withNotes: boolean) {
    super();
    this.#withNotes = withNotes;
  }

  protected renderEvent(event: StreamEvent): string {
    if (event.type === 'node') this.#lastNode = event.node;
    if (event.type === 'extra') {
      const { node, text } = asObject(event.value);
      return this.#withNotes && event.name === NOTE ? frame('message', asString(node), asString(text)) : '';
    }
    const named = toNL2SQLEvent(event);
    if (named === undefined) return '';
    if (named.event === 'end') return END;
    return (
      frame(named.event, named.node || this.#lastNode, named.message, named.task) + (named.event === 'error' ? END : '')
    );
  }
}

// Both are spaced as Python's `json.dumps` writes them, for clients that match the text.
const END = `event: end\ndata: {"status": "done", "answer": "${END_ANSWER}"}\n\n`;

function frame(type: string, node: string, message: string, task: number = NO_TASK): string {
  return `event: ${type}\ndata: {"node": ${JSON.stringify(node)}, "msg": ${JSON.stringify(message)}, "task": ${task}}\n\n`;
}
