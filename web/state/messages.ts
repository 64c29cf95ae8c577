import type { HistoryMessage, Message } from 'tokenwire';

/** A message's text. A part of another kind, which a different client may have sent, is named in brackets. */
export function textOf(message: Message | undefined): string {
  const content = message?.content ?? '';
  if (typeof content === 'string') return content;
  return content
    .map((part) => {
      const { type, text }: { type?: unknown; text?: unknown } = Object(part);
      return typeof text === 'string' ? text : `[${type}]`;
    })
    .join('\n');
}

/** The messages of each run, in order. */
export function byRun(messages: HistoryMessage[]): HistoryMessage[][] {
  const runs = new Map<string, HistoryMessage[]>();
  for (const message of messages) {
    if (!runs.get(message.run_id)?.push(message)) runs.set(message.run_id, [message]);
  }
  return [...runs.values()];
}

export function questionOf(run: HistoryMessage[]): string {
  return textOf(run.findLast(({ role }) => role === 'user') ?? run.findLast(({ role }) => role !== 'assistant'));
}
