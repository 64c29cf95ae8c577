import { type Answer, answerOf } from '../core/answer.ts';
import type { SourceEvent, ToolResultEvent } from '../core/events.ts';
import { REPLY_MARKER } from '../core/gateway-conventions.ts';
import type { Message } from '../core/messages.ts';
import { type Part, stepsOf } from '../core/parts.ts';

/** What the assistant said in one step, or the result of one of its calls. */
export interface Reply extends Message {
  content: string;
  reasoning?: string;
  /** On the result of a tool that failed or was denied. */
  is_error?: true;
}

/** An answer as a session's messages: one for each step, followed by its tools' results. One at least is the assistant's. */
export function repliesOf({ parts }: Answer): Reply[] {
  const replies = stepsOf(parts).flatMap(repliesOfStep);
  return replies.some(({ role }) => role === 'assistant') ? replies : [...replies, replyOf(answerOf([]))];
}

/** What was said at one go, as a message. Its content is what follows the marker, if the text has one. */
function replyOf({ text, reasoning, refusal, toolCalls, parts }: Answer): Reply {
  const marker = text.indexOf(REPLY_MARKER);
  const content = (marker === -1 ? text : text.slice(marker + REPLY_MARKER.length)) || refusal;
  const calls = toolCalls.map(({ id, name, arguments: args }) => ({
    id,
    type: 'function',
    function: { name, arguments: args || '{}' },
  }));
  const sources = parts
    .filter((part): part is SourceEvent => part.type === 'source')
    .map(({ type, ...source }) => source);
  return {
    role: 'assistant',
    content,
    ...(calls.length > 0 && { tool_calls: calls }),
    ...(sources.length > 0 && { sources }),
    reasoning,
  };
}

function repliesOfStep(parts: Part[]): Reply[] {
  const replies: Reply[] = [];
  let said: Part[] = [];
  let results: Reply[] = [];
  const unanswered = new Set<string>();
  const close = (): void => {
    const reply = replyOf(answerOf(said));
    if (reply.content || reply.reasoning || reply.tool_calls || reply.sources) replies.push(reply);
    for (const result of results) replies.push(result);
    [said, results] = [[], []];
  };
  for (const part of parts) {
    if (part.type !== 'tool-result') {
      // Text that follows the results of all calls was written with them in view, so it is a later message.
      if (part.type === 'text' && results.length > 0 && unanswered.size === 0) close();
      if (part.type === 'tool-call') unanswered.add(part.id);
      said.push(part);
    } else if (unanswered.delete(part.id)) {
      results.push(resultOf(part));
    } else {
      // Its call is in an earlier step, or in the run that waited for its approval.
      replies.push(resultOf(part));
    }
  }
  close();
  return replies;
}

function resultOf({ id, output, isError }: ToolResultEvent): Reply {
  const content = typeof output === 'string' ? output : JSON.stringify(output);
  return { role: 'tool', tool_call_id: id, content, ...(isError && { is_error: true }) };
}
