import { asArray, asNumber, asObject, asString, isPresent, type JsonObject } from '../../core/json.ts';
import type { Dialect, DialectReader } from '../dialect.ts';
import type { Emitter } from '../emitter.ts';
import { describeError } from '../provider-error.ts';

/** Gemini's Interactions API. */
export const geminiInteractions: Dialect<'gemini-interactions'> = {
  name: 'gemini-interactions',
  holes: { event_id: true, metadata: true, delta: { text: true, arguments: true, content: { text: true } } },
  recognises: (payload) => /^(?:interaction|step)\./.test(asString(payload.event_type)) || isWholeInteraction(payload),
  open: (out) => new InteractionReader(out),
};

class InteractionReader implements DialectReader {
  readonly #out: Emitter;
  #hasSteps = false;

  constructor(out: Emitter) {
    this.#out = out;
  }

  read(payload: JsonObject, eventType: string): void {
    const out = this.#out;
    const type = asString(payload.event_type) || eventType;
    const index = asNumber(payload.index) ?? 0;
    switch (type) {
      case 'step.delta':
        this.#hasSteps = true;
        this.#usage(asObject(payload.metadata).total_usage);
        this.#delta(asObject(payload.delta), index);
        break;
      case 'step.start':
        this.#hasSteps = true;
        this.#step(asObject(payload.step), index);
        break;
      case 'step.stop':
        this.#usage(payload.usage);
        break;
      case 'interaction.created':
        out.sessionId = asString(asObject(payload.interaction).id) || null;
        break;
      case 'interaction.status_update':
        // An error or the completed interaction may follow and say more.
        if (/^(?:failed|cancelled)$/.test(asString(payload.status))) out.stopFor(asString(payload.status));
        break;
      case 'interaction.completed':
        this.#end(asObject(payload.interaction));
        break;
      default:
        if (isWholeInteraction(payload)) this.#end(payload);
        else out.unknown(type, payload);
    }
  }

  isComplete(): boolean {
    return this.#out.doom !== undefined;
  }

  #step(step: JsonObject, index: number): void {
    const out = this.#out;
    if (step.type === 'model_output') {
      for (const content of asArray(step.content)) this.#delta(asObject(content), index);
      if (isPresent(step.error)) out.fail(describeError(step));
    } else if (step.type === 'thought') {
      for (const content of asArray(step.summary)) out.piece('reasoning', asString(asObject(content).text));
      out.extra('signature', step.signature);
    } else if (step.type === 'function_call') {
      out.tools.bind(out.tools.open(asString(step.id), asString(step.name), out.stringify(step.arguments)), index);
      out.extra('signature', step.signature);
    } else {
      out.extra('step', step);
    }
  }

  #delta(delta: JsonObject, index: number): void {
    const out = this.#out;
    if (delta.type === 'text') {
      out.text(asString(delta.text));
      out.extra('annotations', delta.annotations);
    } else if (delta.type === 'thought_summary' && typeof asObject(delta.content).text === 'string') {
      out.piece('reasoning', asString(asObject(delta.content).text));
    } else if (delta.type === 'thought_signature') {
      out.extra('signature', delta.signature);
    } else if (delta.type !== 'arguments_delta' || !out.toolPiece(index, asString(delta.arguments))) {
      out.extra('delta', delta);
    }
    out.cite(delta.annotations);
  }

  #usage(usage: unknown): void {
    const counts = asObject(usage);
    this.#out.usage(
      counts.total_input_tokens,
      counts.total_output_tokens,
      counts.total_cached_tokens,
      counts.total_thought_tokens,
    );
  }

  #end({ id, steps, usage, status }: JsonObject): void {
    const out = this.#out;
    if (!this.#hasSteps) for (const [index, step] of asArray(steps).entries()) this.#step(asObject(step), index);
    out.sessionId = asString(id) || out.sessionId;
    this.#usage(usage);
    out.extra('usage', usage);
    // `incomplete` is this API's word for an answer that reached its token limit.
    if (status === 'incomplete') out.stopFor(status, 'length');
    else out.stopFor(asString(status), /^(?:completed|requires_action|)$/.test(asString(status)) ? undefined : 'error');
    out.finish();
  }
}

function isWholeInteraction(payload: JsonObject): boolean {
  return payload.object === 'interaction' || (Array.isArray(payload.steps) && typeof payload.status === 'string');
}
