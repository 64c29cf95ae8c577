import { sleep } from '../core/abort.ts';
import { textOf } from '../core/messages.ts';
import type { Emit, Producer } from './producer.ts';

const PIECE_INTERVAL_MS = 30;
const MAX_QUOTE_LENGTH = 80;

/** A stand-in for a model, so that the relay can be tried with no key. */
export const demoProducer: Producer = async ({ messages }, emit, signal) => {
  const questions = messages.filter(({ role }) => role === 'user').map(textOf);
  const question = [...(questions.at(-1) ?? '').slice(0, 2 * MAX_QUOTE_LENGTH)].slice(0, MAX_QUOTE_LENGTH).join('');
  const answer = /\p{Script=Han}/u.test(question)
    ? `我是 tokenwire 的演示模型，不是真正的模型。这是本次会话的第 ${questions.length} 个问题：“${question}”。\n\n` +
      '每个片段都先存储、再发送，所以现在断开连接，回答也会继续，之后可以从断点接着读。' +
      '要使用真正的模型，请在启动时加上 --upstream 和 --model。'
    : `I am tokenwire's demo model, not a real one. This is question ${questions.length} of our session: "${question}"\n\n` +
      'Each piece of this answer is stored before it is sent, so you can disconnect now and read on later from where ' +
      'you left off. For a real model, start the relay with --upstream and --model.';
  await speak(answer, emit, signal);
};

/** Sends a text word by word, at a model's pace. */
export async function speak(answer: string, emit: Emit, signal: AbortSignal): Promise<void> {
  for (const [text] of answer.matchAll(/\s*(?:\p{Script=Han}{1,2}|[^\s\p{Script=Han}]+)/gu)) {
    await emit({ type: 'text', text });
    await sleep(PIECE_INTERVAL_MS, signal);
    if (signal.aborted) return;
  }
}
