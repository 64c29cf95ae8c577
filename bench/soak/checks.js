import { ok, deepStrictEqual as same } from 'node:assert';
import { isEnding } from './visitor.js';

const STATUS_BY_ENDING = { finish: 'completed', aborted: 'cancelled', interrupted: 'interrupted' };
/** After these, the relay has read all that the model sent. A reset may discard some. */
const isWhole = (ending, fault) => !['aborted', 'interrupted'].includes(ending) && fault?.kind !== 'reset';

/** Throws unless a run's readers, its stored answer and what the model sent all agree. */
export function checkRun({ plan, requests, events, otherReadings, stored, stopped, mayBeInterrupted }) {
  ok(
    events.every(({ seq }, at) => seq === at + 1),
    'Sequence numbers skip or repeat',
  );
  same(events.filter(isEnding), events.slice(-1), 'The ending is not the last event, once');
  for (const reading of otherReadings) same(reading, events, 'Two readers saw different events');

  const ending = events.at(-1).error?.code ?? 'finish';
  ok(plan.endings.includes(ending) || (ending === 'interrupted' && mayBeInterrupted), `It ended with ${ending}`);
  same(stored.status, STATUS_BY_ENDING[ending] ?? 'failed', 'The stored status is not that of the ending');
  if (stopped?.status === 200) same(stopped.body, stored, 'The run changed after Stop had reported its end');

  ok(requests.length <= plan.refusals + 1, 'The model was asked twice');
  const sent = plan.tokens.slice(0, requests[plan.refusals]?.sentEvents ?? 0);
  const received = events.filter(({ type }) => type === 'text').map(({ text }) => text);
  const due = isWhole(ending, plan.reply.fault) ? sent : sent.slice(0, received.length);
  same(received, due, 'The tokens read are not those that the model sent');
  same(stored.answer.text, received.join(''), 'The stored answer is not the one that was read');
}

export function checkHistory({ messages }, runs) {
  same(
    messages.filter(({ role }) => role === 'assistant').map(({ run_id, content }) => [run_id, content]),
    runs.map(({ id, answer }) => [id, answer.text]),
    "The history is not the session's answers",
  );
}

/** Each ending is reported once, which is also when `onFinish` runs. A relay that is killed may not get to it. */
export function checkReports(logLines, runs, killedAt) {
  const reports = new Map();
  for (const { run_id, status } of logLines) if (run_id) reports.set(run_id, [...(reports.get(run_id) ?? []), status]);
  for (const { id, status, startedAt, checkedAt } of runs) {
    const mayBeUnreported = killedAt.some((time) => time > startedAt && time < checkedAt + 1000);
    const reported = reports.get(id) ?? (mayBeUnreported ? [status] : []);
    same(reported, [status], `Run ${id} was ${status}, and reported as [${reported}]`);
    reports.delete(id);
  }
  same(reports.size, 0, `${reports.size} runs ended that no visitor saw to their end`);
}
