import { asObject } from '../core/json.ts';
import { encodeSse } from '../sse/encode.ts';

/** A string is a piece of text. */
export type ScriptStep =
  | string
  | { text: string }
  | { reasoning: string }
  | { toolCall: { id?: string; name: string; arguments: string } }
  | { waitMs: number };

/** The bytes of one event, or a pause between two. */
export type Beat = Buffer | { waitMs: number };

const IDENTITY = { id: 'chatcmpl-mock', created: 1_800_000_000, model: 'mock' };

export function frame(payload: object): Buffer {
  return Buffer.from(encodeSse({ data: JSON.stringify(payload) }));
}

/** A script as an OpenAI chat stream: one event for each step, then the finish reason, the usage and `[DONE]`. */
export function streamOf(script: string | ScriptStep[]): Beat[] {
  const chunk = (fields: object): Buffer => frame({ ...IDENTITY, object: 'chat.completion.chunk', ...fields });
  const { beats, finish_reason, usage } = interpret(script);
  return [
    ...beats.map((beat) =>
      'waitMs' in beat ? beat : chunk({ choices: [{ index: 0, delta: beat, finish_reason: null }] }),
    ),
    chunk({ choices: [{ index: 0, delta: {}, finish_reason }] }),
    chunk({ choices: [], usage }),
    Buffer.from(encodeSse({ data: '[DONE]' })),
  ];
}

/** The same script as one unstreamed completion. */
export function completionOf(script: string | ScriptStep[]): object {
  const { deltas, finish_reason, usage } = interpret(script);
  const calls = deltas.flatMap((delta) => delta.tool_calls ?? []);
  const message = {
    role: 'assistant',
    content: deltas.map((delta) => delta.content).join(''),
    reasoning_content: deltas.map((delta) => delta.reasoning_content).join('') || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  return { ...IDENTITY, object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage };
}

/** Cuts a capture after each blank line or, if it has none, after each line. Its bytes stay as they are. */
export function eventsOf(capture: string | Uint8Array): Beat[] {
  const bytes = Buffer.from(capture).toString('latin1');
  return bytes
    .split(/\n\r?\n/.test(bytes) ? /(?<=\n\r?\n)(?![\r\n])/ : /(?<=\n)/)
    .map((event) => Buffer.from(event, 'latin1'));
}

interface Delta {
  role?: string;
  content?: string;
  reasoning_content?: string;
  tool_calls?: object[];
}

interface Interpreted {
  beats: (Delta | { waitMs: number })[];
  deltas: Delta[];
  finish_reason: string;
  usage: object;
}

function interpret(script: string | ScriptStep[]): Interpreted {
  const steps =
    typeof script === 'string' ? (script.match(/\s*(?:\p{Script=Han}|[^\s\p{Script=Han}]+)|\s+/gu) ?? []) : script;
  let calls = 0;
  const beats = steps.map((step, position): Interpreted['beats'][number] => {
    if (typeof step === 'string') return { content: step };
    const { text, reasoning, waitMs, toolCall } = asObject(step);
    if (typeof text === 'string') return { content: text };
    if (typeof reasoning === 'string') return { reasoning_content: reasoning };
    if (typeof waitMs === 'number' && waitMs >= 0) return { waitMs };
    const { id = `call_mock_${calls}`, name, arguments: args } = asObject(toolCall);
    if (typeof name !== 'string' || typeof args !== 'string') throw unknownStep(position);
    return { tool_calls: [{ index: calls++, id, type: 'function', function: { name, arguments: args } }] };
  });
  const deltas = beats.filter((beat): beat is Delta => !('waitMs' in beat));
  if (deltas[0]) deltas[0].role = 'assistant';
  const usage = { prompt_tokens: 1, completion_tokens: deltas.length, total_tokens: deltas.length + 1 };
  return { beats, deltas, finish_reason: calls > 0 ? 'tool_calls' : 'stop', usage };
}

function unknownStep(position: number): TypeError {
  return new TypeError(
    `Step ${position + 1} of the script must be a string, or have one of: text or reasoning (a string), ` +
      'waitMs (a number), toolCall (with the strings name and arguments)',
  );
}
