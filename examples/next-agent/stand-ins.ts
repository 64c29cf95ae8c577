// A scripted model and tools with fixed results, so that the example needs no key. Use your own in their place.
import { type InferUITools, simulateReadableStream, tool, type UIMessage } from 'ai';
import { MockLanguageModelV4 } from 'ai/test';
import { z } from 'zod';

export type TripMessage = UIMessage<unknown, { progress: { calls: number } }, InferUITools<typeof tools>>;

const inputSchema = z.object({ city: z.string() });

export const tools = {
  findTrain: tool({ inputSchema, execute: async ({ city }) => logged('findTrain', `09:00 to ${city}`) }),
  getWeather: tool({
    inputSchema,
    execute: async (): Promise<string> => Promise.reject(logged('getWeather', new Error('The service is down'))),
  }),
  bookTrain: tool({ inputSchema, execute: async () => logged('bookTrain', 'Seat 12A') }),
};

type Step = Awaited<ReturnType<MockLanguageModelV4['doStream']>>;
type Chunk = Step['stream'] extends ReadableStream<infer Item> ? Item : never;
type Prompt = Parameters<MockLanguageModelV4['doStream']>[0]['prompt'];

export const model = new MockLanguageModelV4({
  doStream: async ({ prompt }) => ({
    stream: simulateReadableStream({ chunks: logged('model', nextStep(prompt)), chunkDelayInMs: 120 }),
  }),
});

function nextStep(prompt: Prompt): Chunk[] {
  const results = prompt
    .slice(prompt.findLastIndex(({ role }) => role === 'user'))
    .flatMap((message) => (message.role === 'tool' ? message.content : []))
    .filter((part) => part.type === 'tool-result');
  if (results.length === 0) {
    return [
      ...say('Let me look up the trains and the weather.'),
      call('findTrain'),
      call('getWeather'),
      end('tool-calls'),
    ];
  }
  const booking = results.find(({ toolName }) => toolName === 'bookTrain');
  if (booking)
    return [...say(booking.output.type === 'text' ? 'Your seat is booked.' : 'I booked nothing.'), end('stop')];
  return [
    { type: 'source', sourceType: 'url', id: 'timetable', url: 'https://example.com/timetable', title: 'Timetable' },
    ...say('There is no forecast, but a train leaves at nine. Reload this page now: the answer goes on where it was.'),
    call('bookTrain'),
    end('tool-calls'),
  ];
}

function say(text: string): Chunk[] {
  const words = text.split(/(?<= )/).map((delta): Chunk => ({ type: 'text-delta', id: 'text', delta }));
  return [{ type: 'text-start', id: 'text' }, ...words, { type: 'text-end', id: 'text' }];
}

function call(toolName: keyof typeof tools): Chunk {
  return { type: 'tool-call', toolCallId: crypto.randomUUID(), toolName, input: '{"city": "Lyon"}' };
}

function end(reason: 'stop' | 'tool-calls'): Chunk {
  const usage = {
    inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
    outputTokens: { total: undefined, text: undefined, reasoning: undefined },
  };
  return { type: 'finish', finishReason: { unified: reason, raw: undefined }, usage };
}

/** The terminal then shows that a reload repeats no call. */
function logged<T>(name: string, result: T): T {
  console.log(`Called ${name}`);
  return result;
}
