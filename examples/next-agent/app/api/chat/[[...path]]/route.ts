import { convertToModelMessages, createUIMessageStream, isStepCount, streamText, toUIMessageStream } from 'ai';
import { createRelay, fromUIMessageStream } from 'tokenwire/server';
import { model, type TripMessage, tools } from '../../../../stand-ins';

const agent = fromUIMessageStream<TripMessage>(({ uiMessages, signal }) =>
  createUIMessageStream<TripMessage>({
    async execute({ writer }) {
      const { stream } = streamText({
        model,
        messages: await convertToModelMessages(uiMessages, { ignoreIncompleteToolCalls: true }),
        tools,
        toolApproval: { bookTrain: 'user-approval' },
        stopWhen: isStepCount(5),
        abortSignal: signal,
        onStepEnd: ({ toolCalls }) => writer.write({ type: 'data-progress', data: { calls: toolCalls.length } }),
      });
      writer.merge(toUIMessageStream({ stream, sendSources: true }));
    },
  }),
);
const relay = await createRelay({ doors: ['ai-sdk'], models: { agent } });

// This example has no login. In your application, give the user of the request's session.
const handle = (request: Request) => relay.fetch(request, { user: { id: 'demo' } });

export { handle as GET, handle as POST };
