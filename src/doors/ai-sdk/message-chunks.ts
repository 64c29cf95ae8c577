import { asObject, asString } from '../../core/json.ts';
import type { UiChunk } from '../../sessions/ui-transcript.ts';
import { hasResult, toolOf, type UiMessage, type UiPart } from './messages.ts';

/** The chunks from which a client builds this message anew. `ranInClient` has the ids of the calls that it ran. */
export function* chunksOf(message: UiMessage, ranInClient: ReadonlySet<unknown>): Generator<UiChunk, void> {
  yield { type: 'start', messageId: message.id, messageMetadata: message.metadata };
  let step: UiPart | undefined;
  for (const [index, part] of message.parts.entries()) {
    if (part.type === 'step-start') {
      yield* stepEndOf(step);
      yield { type: 'start-step' };
      step = part;
    } else if (part.type === 'text' || part.type === 'reasoning') {
      const { type, text, state, citations, providerMetadata, id = `earlier-${index}` } = part;
      yield { type: `${type}-start`, id, providerMetadata };
      yield { type: `${type}-delta`, id, delta: asString(text) };
      if (state !== 'streaming') yield { type: `${type}-end`, id, citations };
    } else if (toolOf(part) === undefined) {
      yield part;
    } else {
      yield* callChunksOf(part, hasResult(part) && ranInClient.has(part.toolCallId));
    }
  }
  yield* stepEndOf(step);
}

function stepEndOf(step: UiPart | undefined): UiChunk[] {
  if (step === undefined) return [];
  return [{ type: 'finish-step', runningToolResults: step.runningToolResults, lateToolCallIds: step.lateToolCallIds }];
}

function* callChunksOf(part: UiPart, ranInClient: boolean): Generator<UiChunk, void> {
  const { toolCallId, state, title, toolMetadata, providerExecuted, rawInput, inputEncoding } = part;
  const dynamic = part.type === 'dynamic-tool' || undefined;
  const providerMetadata = part.callProviderMetadata;
  const call = { toolCallId, toolName: toolOf(part), dynamic, title, toolMetadata, providerExecuted, providerMetadata };
  if (state === 'input-streaming') {
    yield { type: 'tool-input-start', ...call, inputEncoding };
    if (rawInput !== undefined) yield { type: 'tool-input-delta', toolCallId, inputTextDelta: rawInput };
    return;
  }
  // After invalid arguments, `ai` 6 keeps only their text.
  const input = part.input === undefined ? (rawInput ?? {}) : part.input;
  // Marked as the provider's until its result, so that `onToolCall` does not run the tool again.
  yield { type: 'tool-input-available', ...call, input, ...(ranInClient && { providerExecuted: true }) };
  if (part.approval) {
    const { id: approvalId, approved, reason, requestReason, descriptor, ...details } = asObject(part.approval);
    const request = { ...details, toolCallId, approvalId, reason: requestReason, approvalDescriptor: descriptor };
    yield { ...request, type: 'tool-approval-request' };
    if (approved !== undefined) yield { type: 'tool-approval-response', approvalId, approved, reason };
  }
  const { output = null, errorText, preliminary, resultProviderMetadata } = part;
  const result = {
    toolCallId,
    providerMetadata: resultProviderMetadata,
    ...(ranInClient && { providerExecuted: false }),
  };
  if (state === 'output-available') yield { type: 'tool-output-available', ...result, output, preliminary };
  else if (state === 'output-error') yield { type: 'tool-output-error', ...result, errorText };
  else if (state === 'output-denied') yield { type: 'tool-output-denied', toolCallId };
}
