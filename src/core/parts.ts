import type {
  ApprovalEvent,
  DataEvent,
  FileEvent,
  SourceEvent,
  StepEvent,
  TextKind,
  ToolCall,
  ToolCallEvent,
  ToolResultEvent,
} from './events.ts';

/** Pieces of one kind of text, joined. */
export interface TextPart {
  type: TextKind;
  text: string;
}

/** A call whose arguments have not all arrived. It must not be run. */
export interface PartialCallPart extends ToolCall {
  type: 'partial-call';
}

/** The events that are parts as they stand. */
export type WholePart =
  StepEvent | ToolCallEvent | ToolResultEvent | ApprovalEvent | SourceEvent | FileEvent | DataEvent;

export type Part = TextPart | PartialCallPart | WholePart;

/** What goes between the texts of two steps where they are shown as one text. */
export const STEP_BREAK = '\n\n';

export function isTextPart(part: Part): part is TextPart {
  return part.type === 'text' || part.type === 'reasoning' || part.type === 'refusal';
}

/** The parts of each step that has any, without the `step` parts themselves. */
export function stepsOf(parts: readonly Part[]): Part[][] {
  const steps: Part[][] = [[]];
  for (const part of parts) {
    if (part.type === 'step') steps.push([]);
    else steps.at(-1)?.push(part);
  }
  return steps.filter((step) => step.length > 0);
}

/** One kind of text for a person to read: that of each step, with a blank line between them. */
export function joinSteps(parts: readonly Part[], kind: TextKind = 'text'): string {
  return stepsOf(parts)
    .map((step) => step.map((part) => (part.type === kind ? part.text : '')).join(''))
    .filter((text) => text !== '')
    .join(STEP_BREAK);
}

/** The calls that are the client's to run: those that have neither run on the server nor wait there for an approval. */
export function clientCallsOf(parts: readonly Part[]): ToolCallEvent[] {
  const calls = new Set<ToolCallEvent>();
  // Some models use the same ids in every step, so a result belongs to the latest call with its id.
  const latest = new Map<string, ToolCallEvent>();
  for (const part of parts) {
    if (part.type === 'tool-call') {
      calls.add(part);
      latest.set(part.id, part);
    } else if (part.type === 'tool-result' || part.type === 'approval') {
      const call = latest.get(part.id);
      if (call !== undefined) calls.delete(call);
    }
  }
  return [...calls];
}
