import type { Answer } from './answer.ts';
import type { TextKind, ToolCall } from './events.ts';
import { isTextPart, type Part, type TextPart } from './parts.ts';

/** A text part as its length, and a call as its place: the answer's other fields hold their content, in this order. */
type PackedPart =
  { type: TextKind; length: number } | { type: 'tool-call' } | Exclude<Part, TextPart | { type: 'tool-call' }>;

/** An answer for storing and sending, which holds each text once. */
export interface PackedAnswer extends Omit<Answer, 'parts'> {
  /** Absent if the parts are just the reasoning, the text, the refusal and the calls, in that order. */
  layout?: PackedPart[];
}

const PLAIN_ORDER = ['reasoning', 'text', 'refusal'] as const;

export function packAnswer({ parts, ...flat }: Answer): PackedAnswer {
  const plain = plainLayoutOf(flat);
  const isPlain = parts.length === plain.length && parts.every(({ type }, at) => type === plain[at]?.type);
  return isPlain ? flat : { ...flat, layout: parts.map(packPart) };
}

/** It also reads the answers of store formats 1 and 2, which have no layout. */
export function unpackAnswer({ layout, ...flat }: PackedAnswer): Answer {
  const taken = { text: 0, reasoning: 0, refusal: 0, calls: 0 };
  const parts = (layout ?? plainLayoutOf(flat)).map((packed): Part => {
    if (packed.type === 'tool-call') return { ...packed, ...(flat.toolCalls[taken.calls++] as ToolCall) };
    if (!isPackedText(packed)) return packed;
    const { length, ...part } = packed;
    const start = taken[part.type];
    taken[part.type] += length;
    return { ...part, text: flat[part.type].slice(start, start + length) };
  });
  return { ...flat, parts };
}

function isPackedText(packed: PackedPart): packed is Extract<PackedPart, { length: number }> {
  return PLAIN_ORDER.some((type) => type === packed.type);
}

function packPart(part: Part): PackedPart {
  if (isTextPart(part)) return { type: part.type, length: part.text.length };
  return part.type === 'tool-call' ? { type: part.type } : part;
}

function plainLayoutOf(flat: PackedAnswer): PackedPart[] {
  return [
    ...PLAIN_ORDER.filter((type) => flat[type] !== '').map((type) => ({ type, length: flat[type].length })),
    ...flat.toolCalls.map(() => ({ type: 'tool-call' as const })),
  ];
}
