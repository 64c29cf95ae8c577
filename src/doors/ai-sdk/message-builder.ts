import { asArray, asObject, asString, isObject, parseJson } from '../../core/json.ts';
import type { UiChunk } from '../../sessions/ui-transcript.ts';
import { toolOf, type UiMessage, type UiPart } from './messages.ts';

/** The chunks that are parts as they stand. */
const WHOLE_PARTS: ReadonlySet<string> = new Set([
  'custom',
  'file',
  'reasoning-file',
  'source-url',
  'source-document',
  'steering-message',
]);

/** What a call's part loses at each change of its state, unless the change gives it anew. */
const NO_OUTCOME = {
  output: undefined,
  errorText: undefined,
  rawInput: undefined,
  inputEncoding: undefined,
  preliminary: undefined,
};

/** Folds chunks into an assistant's message by the same rules as `useChat`. A chunk that it would fail on is skipped. */
export class MessageBuilder {
  readonly message: UiMessage;
  /** The texts that have not ended, by their kind and id. */
  readonly #openTexts = new Map<string, UiPart>();
  /** The calls of each id, oldest first, since a later step may use an id again. */
  readonly #calls = new Map<unknown, { part: UiPart; step: UiPart | undefined }[]>();
  readonly #approvals = new Map<unknown, UiPart>();
  readonly #data = new Map<string, UiPart>();
  #step: UiPart | undefined = undefined;

  constructor(start: UiMessage) {
    this.message = { ...start, parts: [] };
    for (const part of start.parts) this.#push({ ...part });
  }

  /** The latest call with this id. */
  callOf(id: unknown): UiPart | undefined {
    return this.#calls.get(id)?.at(-1)?.part;
  }

  add(chunk: UiChunk): void {
    const { type } = chunk;
    if (type === 'start' || type === 'finish' || type === 'message-metadata') this.#describe(chunk);
    else if (type === 'start-step') this.#push({ type: 'step-start' });
    else if (type === 'finish-step') this.#finishStep(chunk);
    else if (type === 'reset-step') this.#resetStep();
    else if (WHOLE_PARTS.has(type)) this.#push({ ...chunk });
    else if (type.startsWith('data-')) this.#putData(chunk);
    else if (type.startsWith('tool-input-')) this.#addInput(chunk);
    else if (type.startsWith('tool-')) this.#addOutcome(chunk);
    else if (type.startsWith('text-') || type.startsWith('reasoning-')) this.#write(chunk);
  }

  #push(part: UiPart): UiPart {
    this.message.parts.push(part);
    if (part.type === 'step-start') this.#step = part;
    else if (toolOf(part) !== undefined) this.#calls.getOrInsert(part.toolCallId, []).push({ part, step: this.#step });
    else if (part.type.startsWith('data-') && part.id !== undefined) this.#data.set(dataKeyOf(part), part);
    if (part.approval) this.#approvals.set(asObject(part.approval).id, part);
    return part;
  }

  #describe({ messageId, messageMetadata }: UiChunk): void {
    if (typeof messageId === 'string') this.message.id = messageId;
    if (messageMetadata !== undefined && messageMetadata !== null)
      this.message.metadata = merge(this.message.metadata, messageMetadata);
  }

  #write({ type, id, delta, citations, providerMetadata }: UiChunk): void {
    const [kind = '', stage] = type.split('-');
    const key = `${kind} ${id}`;
    if (stage === 'start')
      this.#openTexts.set(
        key,
        this.#push({ type: kind, ...(kind === 'reasoning' && { id }), text: '', state: 'streaming' }),
      );
    const part = this.#openTexts.get(key);
    if (part === undefined) return;
    assignPresent(part, { providerMetadata, citations });
    if (stage === 'delta') part.text = asString(part.text) + asString(delta);
    if (stage !== 'end') return;
    part.state = 'done';
    this.#openTexts.delete(key);
  }

  #putData(chunk: UiChunk): void {
    const earlier = chunk.id === undefined ? undefined : this.#data.get(dataKeyOf(chunk));
    if (earlier) earlier.data = chunk.data;
    else this.#push({ ...chunk });
  }

  #addInput(chunk: UiChunk): void {
    const { type, toolCallId, toolName, dynamic, input, errorText, inputEncoding, title } = chunk;
    const latest = this.#calls.get(toolCallId)?.at(-1);
    if (type === 'tool-input-delta') {
      if (latest === undefined) return;
      const { part } = latest;
      part.rawInput = asString(part.rawInput) + asString(chunk.inputTextDelta);
      part.input = part.inputEncoding === 'text' ? part.rawInput : parseJson(asString(part.rawInput));
      return;
    }
    const name = dynamic ? { type: 'dynamic-tool', toolName } : { type: `tool-${toolName}` };
    const part = latest !== undefined && latest.step === this.#step ? latest.part : this.#push({ ...name, toolCallId });
    Object.assign(part, part.type === 'dynamic-tool' ? { toolName } : { type: `tool-${toolName}` });
    if (type === 'tool-input-start')
      changeCall(part, chunk, { state: 'input-streaming', input: undefined, inputEncoding });
    else if (type === 'tool-input-error') changeCall(part, chunk, { state: 'output-error', input, errorText });
    else changeCall(part, chunk, { state: 'input-available', input });
    if (type !== 'tool-input-error') assignPresent(part, { title });
  }

  #addOutcome(chunk: UiChunk): void {
    const { type, toolCallId, approvalId, reason, providerExecuted, providerMetadata } = chunk;
    const part = type === 'tool-approval-response' ? this.#approvals.get(approvalId) : this.callOf(toolCallId);
    if (part === undefined) return;
    switch (type) {
      case 'tool-output-available':
        changeCall(part, chunk, { state: 'output-available', output: chunk.output, preliminary: chunk.preliminary });
        break;
      case 'tool-output-error': {
        const rawInput = part.type === 'dynamic-tool' ? undefined : part.rawInput;
        changeCall(part, chunk, { state: 'output-error', errorText: chunk.errorText, rawInput });
        break;
      }
      case 'tool-output-denied':
        part.state = 'output-denied';
        break;
      case 'tool-approval-request': {
        const { approvalDescriptor: descriptor, inputSchemaInput, isAutomatic, signature } = chunk;
        const details = { descriptor, requestReason: reason, isAutomatic: isAutomatic || undefined, signature };
        part.state = 'approval-requested';
        part.approval = assignPresent(
          { id: approvalId, ...('inputSchemaInput' in chunk && { inputSchemaInput }) },
          details,
        );
        this.#approvals.set(approvalId, part);
        break;
      }
      case 'tool-approval-response':
        part.state = 'approval-responded';
        part.approval = assignPresent({ ...asObject(part.approval), approved: chunk.approved }, { reason });
        assignPresent(part, { providerExecuted, callProviderMetadata: providerMetadata });
        break;
    }
  }

  /** Notes the tools that go on running after their step, and the results that came late. */
  #finishStep({ runningToolResults, lateToolCallIds }: UiChunk): void {
    for (const result of asArray(runningToolResults))
      append(this.#calls.get(asObject(result).toolCallId)?.at(-1)?.step, 'runningToolResults', [result]);
    if (lateToolCallIds) append(this.#step, 'lateToolCallIds', asArray(lateToolCallIds));
  }

  #resetStep(): void {
    const { parts } = this.message;
    this.#openTexts.clear();
    for (const part of parts.splice(parts.findLastIndex(({ type }) => type === 'step-start') + 1)) {
      if (toolOf(part) !== undefined) this.#calls.get(part.toolCallId)?.pop();
      else if (part.type.startsWith('data-')) this.#data.delete(dataKeyOf(part));
    }
  }
}

function changeCall(part: UiPart, { toolMetadata, providerExecuted, providerMetadata }: UiChunk, change: object): void {
  // Deleted, because the SDK tells a field that is absent from one that is undefined.
  for (const [name, value] of Object.entries({ ...NO_OUTCOME, ...change })) {
    if (value === undefined) delete part[name];
    else part[name] = value;
  }
  const field = asString(part.state).startsWith('output-') ? 'resultProviderMetadata' : 'callProviderMetadata';
  assignPresent(part, { toolMetadata, providerExecuted, [field]: providerMetadata });
}

function assignPresent<Target extends Record<string, unknown>>(target: Target, fields: object): Target {
  const present = Object.entries(fields).filter(([, value]) => value !== undefined && value !== null);
  return Object.assign(target, Object.fromEntries(present));
}

function append(step: UiPart | undefined, field: string, items: readonly unknown[]): void {
  if (step) step[field] = [...asArray(step[field]), ...items];
}

function dataKeyOf({ type, id }: UiChunk): string {
  return JSON.stringify([type, id]);
}

/** Objects are merged field by field, and any other value replaces the one before. */
function merge(earlier: unknown, later: unknown): unknown {
  if (!isObject(earlier) || !isObject(later)) return later;
  const fields = new Map(Object.entries(earlier));
  for (const [name, value] of Object.entries(later)) fields.set(name, merge(fields.get(name), value));
  return Object.fromEntries(fields);
}
