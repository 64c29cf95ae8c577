import { startMock } from '../../dist/testing/index.js';
import { later } from '../../test/support/processes.js';

/** A mock upstream that answers each question as its plan says. */
export async function startModel() {
  const expected = new Map();
  const mock = await startMock({
    replies(request) {
      const { plan, requests } = expected.get(request.body.messages.at(-1).content);
      return requests.push(request) <= plan.refusals ? { status: 503 } : plan.reply;
    },
  });
  later(mock.close);
  return {
    url: mock.url,
    /** Returns a list that gathers the question's requests. */
    expect(plan) {
      const requests = [];
      expected.set(plan.question, { plan, requests });
      return requests;
    },
  };
}
