import { asObject, asString, isObject, type JsonObject } from '../../core/json.ts';
import type { Dialect, DialectReader } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';
import { BARE } from '../framing.ts';
import { readUsage } from '../usage.ts';

const EVENT =
  /^(?:(?:agent_)?message|message_(?:end|file|replace)|agent_thought|(?:text|reasoning)_chunk|(?:workflow|node)_\w+)$/;

const PROGRESS = /^(?:workflow_started|agent_log|(?:node|iteration|loop|parallel_branch)_\w+)$/;

/** Dify's chat, agent, completion and workflow applications. */
export const dify: Dialect<'dify'> = {
  name: 'dify',
  holes: {
    id: true,
    task_id: true,
    message_id: true,
    conversation_id: true,
    workflow_run_id: true,
    created_at: true,
    answer: true,
    from_variable_selector: true,
    data: { text: true, reasoning: true, message_id: true, node_id: true, from_variable_selector: true },
  },
  recognises: (payload) =>
    (EVENT.test(asString(payload.event)) &&
      (payload.answer ?? payload.task_id ?? payload.message_id ?? payload.workflow_run_id) !== undefined) ||
    isWorkflowReply(payload),
  open: (out) => new DifyReader(out),
};

class DifyReader implements DialectReader {
  readonly #out: Emitter;
  #isAgent = false;
  #hasPlainMessages = false;
  #isWorkflowRunning = false;
  #isComplete = false;
  #hasMessageEnded = false;

  constructor(out: Emitter) {
    this.#out = out;
  }

  read(payload: JsonObject, eventType: string): void {
    const out = this.#out;
    const event = isWorkflowReply(payload) ? 'workflow_finished' : asString(payload.event);
    const data = asObject(payload.data);
    switch (event) {
      case 'agent_message':
        this.#isAgent = true;
        out.text(asString(payload.answer));
        break;
      case 'message':
        this.#message(asString(payload.answer));
        // The reply in blocking mode is one such object, with the metadata of an ending.
        if (eventType === BARE && (payload.mode !== undefined || isObject(payload.metadata))) this.#endMessage(payload);
        break;
      case 'text_chunk':
        out.text(asString(data.text));
        break;
      case 'reasoning_chunk':
        out.piece('reasoning', asString(data.reasoning));
        break;
      case 'message_replace':
      case 'text_replace':
        out.replaceText(asString(payload.answer ?? data.text));
        break;
      case 'message_end':
        this.#endMessage(payload);
        break;
      case 'workflow_finished':
        this.#endWorkflow(payload, data);
        break;
      case 'workflow_paused':
        out.extra(event, payload);
        out.stopFor('paused');
        out.finish();
        break;
      case 'error':
        out.fail(out.doom ?? { code: 'provider', message: asString(payload.message) || 'Dify reported an error' });
        break;
      default:
        this.#isWorkflowRunning ||= event === 'workflow_started';
        if (PROGRESS.test(event)) out.extra(event, progressOf(data));
        else out.unknown(event, payload);
    }
  }

  isComplete(): boolean {
    return this.#isComplete;
  }

  needsEveryPayload(): boolean {
    return this.#isAgent && this.#hasPlainMessages;
  }

  /** After an agent's pieces, one `message` states the whole answer. */
  #message(answer: string): void {
    const out = this.#out;
    this.#hasPlainMessages = true;
    if (!this.#isAgent || out.textLength === 0) out.text(answer);
    else if (answer !== '' && answer.length !== out.textLength) out.replaceText(answer);
  }

  /** A chat flow ends its message and its workflow, in either order, and the workflow may still fail. */
  #endMessage({ metadata, conversation_id: conversation }: JsonObject): void {
    const out = this.#out;
    const { usage, retriever_resources: resources } = asObject(metadata);
    readUsage(out, asObject(usage));
    out.sessionId = asString(conversation) || null;
    out.extra('metadata', metadata);
    out.cite(resources);
    this.#isComplete = this.#hasMessageEnded = true;
    if (!this.#isWorkflowRunning) out.finish();
  }

  #endWorkflow(payload: JsonObject, { status, error, outputs }: JsonObject): void {
    const out = this.#out;
    out.extra('workflow_finished', { status, outputs });
    if (status !== undefined && !/succeeded$/.test(asString(status))) {
      const message = asString(error) || `The workflow ended with the status "${asString(status)}"`;
      out.fail({ code: 'provider', message, providerCode: asString(status) });
      return;
    }
    // A workflow that streamed no text has its answer in its only output.
    const values = Object.values(asObject(outputs));
    const isChat = payload.message_id !== undefined || payload.conversation_id !== undefined || this.#hasPlainMessages;
    if (out.textLength === 0 && !isChat && values.length === 1) out.text(asString(values[0]));
    this.#isWorkflowRunning = false;
    this.#isComplete = true;
    if (this.#hasMessageEnded || !isChat) out.finish();
  }
}

/** Leaves out a node's inputs and outputs: they hold the application's prompts, and a relay passes extras to users. */
function progressOf({ id, node_id, node_type, title, status }: JsonObject): JsonObject {
  return { id, node_id, node_type, title, status };
}

function isWorkflowReply(payload: JsonObject): boolean {
  return payload.event === undefined && payload.workflow_run_id !== undefined && 'status' in asObject(payload.data);
}
