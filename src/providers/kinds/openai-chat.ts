import { hash } from 'node:crypto';
import { asObject, asString } from '../../core/json.ts';
import { isInstruction, joinContents, type Message, textOf } from '../../core/messages.ts';
import { withFilesAsText } from '../attachments.ts';
import { repairPrompt } from '../repair.ts';
import { bearer, omit, type Remedy, type UpstreamKind } from './kind.ts';

/** Google's documented stand-in for the signature of a call that Gemini did not make. */
const UNSIGNED = { google: { thought_signature: 'skip_thought_signature_validator' } };

const remedies: Remedy[] = [
  {
    // The relay asks for usage of its own accord.
    complaint: /stream_options|include_usage/,
    apply: ({ params }) => ({ params: { ...params, stream_options: null } }),
  },
  {
    // OpenAI's reasoning models know the limit by its newer name only.
    complaint: /use .?max_completion_tokens/i,
    apply: ({ params }) => ({ params: { max_completion_tokens: params.max_tokens, ...omit(params, ['max_tokens']) } }),
  },
  {
    complaint: /missing.*reasoning_content|reasoning_content.*(?:missing|required| back)/i,
    apply: ({ messages }) => ({ messages: messages.map(withReasoning) }),
  },
  { complaint: /missing.*thought.?signature/i, apply: ({ messages }) => ({ messages: messages.map(withSignature) }) },
  {
    // Mistral takes nine letters or digits, and OpenAI at most 40 characters.
    complaint: /tool call id.* (?:must|should) be|(?:tool_calls\[\d+\]\.id|tool_call_id).*too long/i,
    apply: ({ messages, params }) => ({ messages: repairPrompt(messages, params.tools, shortId) }),
  },
  {
    // The chat templates of many open models.
    complaint: /\bdeveloper\b|must alternate|successive (?:user|assistant)|system message.*(?:beginning|first)/i,
    apply: ({ messages }) => ({ messages: alternating(messages) }),
  },
];

/** OpenAI's Chat Completions, and the many servers that copy it. */
export const openaiChat: UpstreamKind = {
  path: (configured) => configured.replace(/(?:\/chat\/completions)?\/*$/, '/chat/completions'),
  headers: bearer,
  body: ({ model, messages, params, stream }) => ({
    ...(stream && { stream_options: { include_usage: true } }),
    ...params,
    model,
    messages: (reasonsWithTools(messages) ? messages.map(withReasoning) : messages).map(withFilesAsText),
    stream,
  }),
  dialect: () => 'auto',
  remedies,
};

/** Once that is so, DeepSeek and Kimi want `reasoning_content` on every one of the assistant's messages. */
function reasonsWithTools(messages: Message[]): boolean {
  return messages.map(asObject).some(({ tool_calls, reasoning_content }) => tool_calls && reasoning_content);
}

function withReasoning(message: Message): Message {
  const { reasoning_content, reasoning } = asObject(message);
  if (message.role !== 'assistant' || reasoning_content) return message;
  // A space, because some models take an empty string for a missing one.
  const filled = { ...message, reasoning_content: asString(reasoning) || ' ' };
  return filled;
}

function withSignature(message: Message): Message {
  const [first, ...others] = message.tool_calls ?? [];
  if (first === undefined || asObject(first).extra_content) return message;
  const signed = { ...first, extra_content: UNSIGNED };
  return { ...message, tool_calls: [signed, ...others] };
}

function shortId(id: string): string {
  return hash('sha256', id).slice(0, 9);
}

/** One system message at the start, and no role twice in a row. */
function alternating(messages: Message[]): Message[] {
  const instructions = messages.filter(isInstruction).map(textOf).join('\n\n');
  const groups: Message[][] = instructions ? [[{ role: 'system', content: instructions }]] : [];
  for (const message of messages.filter((each) => !isInstruction(each))) {
    const group = groups.at(-1);
    if (group?.[0]?.role === message.role && message.role !== 'tool') group.push(message);
    else groups.push([message]);
  }
  return groups.map((group) => ({ ...(group.at(-1) as Message), content: joinContents(group) }));
}
