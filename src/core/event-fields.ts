import { type AnswerEvent, FINISH_REASONS, type StreamEvent } from './events.ts';
import { asObject, isObject, type JsonObject } from './json.ts';

type Rule = readonly [expected: string, accepts: (value: unknown) => boolean];

const STRING: Rule = ['a string', (value) => typeof value === 'string'];
const NUMBER: Rule = ['a number', Number.isFinite];
const INDEX: Rule = ['a whole number from 0', (value) => Number.isInteger(value) && (value as number) >= 0];
const BOOLEAN: Rule = ['true or false', (value) => typeof value === 'boolean'];
const ANY: Rule = ['any value', () => true];
const USAGE: Rule = ['an object of token counts', isUsage];
// Not `instanceof`, because a bundler may give an application a second copy of the class.
const ERROR: Rule = ['a StreamError', (value) => value instanceof Error && 'partial' in value && 'toJSON' in value];

const TEXT = { text: STRING, part: optional(STRING), node: optional(STRING), task: optional(NUMBER) };
const CALL = { id: STRING, name: STRING, arguments: STRING };

const FIELDS: Record<StreamEvent['type'], Record<string, Rule>> = {
  start: {},
  text: TEXT,
  reasoning: TEXT,
  refusal: TEXT,
  'tool-delta': { index: INDEX, ...CALL },
  'tool-call': CALL,
  step: {},
  'tool-result': { id: STRING, output: ANY, isError: BOOLEAN },
  approval: { id: STRING, approvalId: STRING },
  source: {
    id: STRING,
    url: optional(STRING),
    title: optional(STRING),
    mediaType: optional(STRING),
    filename: optional(STRING),
  },
  file: { mediaType: STRING, url: STRING },
  data: { name: STRING, id: optional(STRING), value: ANY },
  reset: { reason: STRING },
  node: { node: STRING, state: oneOf(['start', 'complete']), task: NUMBER },
  replace: { text: STRING },
  extra: { name: STRING, value: ANY },
  finish: { finishReason: optional(oneOf(FINISH_REASONS)), rawFinishReason: optional(STRING), usage: optional(USAGE) },
  error: { error: ERROR },
};

const RULES = new Map<unknown, [field: string, rule: Rule][]>(
  Object.entries(FIELDS).map(([type, fields]) => [type, Object.entries(fields)]),
);

/** Says why a value is not an event, in words that follow "an event". Undefined if it is one. */
export function faultOf(event: unknown): string | undefined {
  const fields = asObject(event);
  const { type } = fields;
  if (typeof type !== 'string') return 'with no type';
  const rules = RULES.get(type);
  if (rules === undefined) return `of the unknown type ${JSON.stringify(type.slice(0, 64))}`;
  for (const [field, [expected, accepts]] of rules)
    if (!accepts(fields[field])) return `of the type "${type}" whose "${field}" is not ${expected}`;
  return undefined;
}

/** A copy of an event with only the fields that its type defines. */
export function bareEvent<Event extends AnswerEvent>(event: Event): Event {
  const bare: Record<string, unknown> = { type: event.type };
  for (const [field, rule] of RULES.get(event.type) ?? []) {
    const value = (event as unknown as JsonObject)[field];
    if (rule === ANY || value != null) bare[field] = value ?? null;
  }
  return bare as unknown as Event;
}

function optional([expected, accepts]: Rule): Rule {
  return [expected, (value) => value == null || accepts(value)];
}

function oneOf(words: readonly unknown[]): Rule {
  return [`one of: ${words.join(', ')}`, (value) => words.includes(value)];
}

function isUsage(usage: unknown): boolean {
  if (!isObject(usage)) return false;
  const { inputTokens, outputTokens, cachedTokens, reasoningTokens } = usage;
  return [inputTokens, outputTokens, cachedTokens ?? 0, reasoningTokens ?? 0].every(Number.isFinite);
}
