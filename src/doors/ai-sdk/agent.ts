import { ReadableStream as NodeStream } from 'node:stream/web';
import { StreamError } from '../../core/stream-error.ts';
import type { Producer, ProducerInput } from '../../providers/producer.ts';
import { ChunkEvents } from './chunk-events.ts';
import { toUiMessages, type UiMessage } from './messages.ts';

/**
 * The AI SDK's `UIMessage`, as far as it can be typed without that package. Parts of every other kind are there too:
 * to see them, name your own type in `fromUIMessageStream<MyUIMessage>`.
 */
export interface AgentMessage {
  id: string;
  role: 'system' | 'user' | 'assistant';
  metadata?: unknown;
  parts: (
    | { type: 'text'; text: string }
    | { type: 'reasoning'; text: string }
    | { type: 'file'; mediaType: string; url: string; filename?: string }
    | { type: 'step-start' }
  )[];
}

export interface AgentInput<Message = AgentMessage> extends ProducerInput {
  /** The prompt as UI messages. It says what `messages` says. */
  uiMessages: Message[];
  /** Aborts once the run has ended. A client that only leaves does not end it. */
  signal: AbortSignal;
}

export type AgentChunks = ReadableStream<{ type: string }> | AsyncIterable<{ type: string }>;
export type Agent<Message = AgentMessage> = (input: AgentInput<Message>) => AgentChunks | PromiseLike<AgentChunks>;

/** What the ai-sdk door adds to a producer's input, and only an agent reads. */
export interface ChatInput extends ProducerInput {
  chat?: {
    /** The id of the assistant's message that this run adds to. */
    continuedId: string | undefined;
    loadMessages(): Promise<UiMessage[]>;
  };
}

/** Makes a model of a function that returns the AI SDK's UI message chunks. */
export function fromUIMessageStream<Message = AgentMessage>(agent: Agent<Message>): Producer {
  return async ({ chat, ...input }: ChatInput, emit, signal) => {
    const uiMessages = (await chat?.loadMessages()) ?? toUiMessages(input.messages, (index) => `message-${index}`);
    signal.throwIfAborted();
    const reader = streamOf(await agent({ ...input, uiMessages: uiMessages as Message[], signal })).getReader();
    const events = new ChunkEvents(input.runId, chat?.continuedId);
    const cancel = (): void => void reader.cancel().catch(() => {});
    if (signal.aborted) return cancel();
    signal.addEventListener('abort', cancel);
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      let backlog: Promise<void> | undefined;
      // With no wait between them, so that a Stop cannot part a chunk's events.
      for (const event of events.of(next.value)) backlog = emit(event);
      if (backlog) await backlog;
    }
    await emit(events.finish());
  };
}

function streamOf(chunks: AgentChunks): ReadableStream<unknown> {
  if (chunks instanceof ReadableStream) return chunks;
  if (Symbol.asyncIterator in Object(chunks)) return NodeStream.from(chunks) as ReadableStream<unknown>;
  const message = 'The agent must return a stream of UI message chunks, as toUIMessageStream() does';
  throw new StreamError({ code: 'malformed', message });
}
