import { onAbort } from '../../core/abort.ts';
import type { FinishEvent, FinishReason, Usage } from '../../core/events.ts';
import { type Failure, StreamError } from '../../core/stream-error.ts';
import { ThinkSplitter } from '../../decode/think-tags.ts';
import type { Emit, Producer, ProducerInput } from '../../providers/producer.ts';
import { clip, MAX_QUOTE_LENGTH, NodeFailure } from './node.ts';

export interface Reply {
  text: string;
  usage: Usage | null;
}

/** Unlike a `StreamError` from a node's own requests, this one is fit for the user. */
export class ModelFailure extends NodeFailure {
  readonly failure: Failure;

  constructor(error: StreamError) {
    super(error.message);
    this.failure = error.toJSON();
  }
}

/** The run's own limit counts only what a node passes on. */
const MAX_REPLY_LENGTH = 1_000_000;

const CUT_SHORT: Partial<Record<FinishReason, string>> = {
  length: 'The model reached its token limit before the end of its answer',
  content_filter: "The provider's content filter stopped the answer",
  error: 'The model failed before the end of its answer',
  // Cut SQL is often valid SQL with another meaning, so an ending that is not known to be whole is not trusted.
  other: 'The model stopped for a reason that does not say that its answer is whole',
};

/** Runs a model for a node. It resolves only a reply that is whole. */
export async function callModel(
  model: Producer,
  input: ProducerInput,
  runSignal: AbortSignal,
  onText: (piece: string) => Promise<void> | undefined,
): Promise<Reply> {
  runSignal.throwIfAborted();
  const call = new AbortController();
  const unsubscribe = onAbort(runSignal, () => call.abort());
  let text = '';
  let refusal = '';
  let isRetracted = false;
  let backlog: Promise<void> | undefined;
  // A model that is a function, or an upstream of plain text, leaves its think tags in.
  const think = new ThinkSplitter(true, (kind, piece) => {
    if (kind === 'text' && piece !== '') take(piece);
  });
  const take = (piece: string): void => {
    text += piece;
    backlog = onText(piece);
  };

  const ending = await new Promise<FinishEvent | undefined>((resolve, reject) => {
    const emit: Emit = (event) => {
      if (call.signal.aborted) return undefined;
      try {
        if (event.type === 'text' && think.isDone) take(event.text);
        else if (event.type === 'text') think.add(event.text);
        else if (event.type === 'refusal') refusal += event.text;
        else if (event.type === 'replace') isRetracted = true;
        else if (event.type === 'finish') resolve(event);
        else if (event.type === 'error') throw event.error;
        if (text.length + refusal.length > MAX_REPLY_LENGTH) {
          throw new NodeFailure(`The model's answer is longer than the limit of ${MAX_REPLY_LENGTH} characters`);
        }
      } catch (error) {
        reject(error);
        call.abort();
      }
      return backlog;
    };
    model(input, emit, call.signal).then(() => resolve(undefined), reject);
  })
    .catch((error: unknown) => Promise.reject(error instanceof StreamError ? new ModelFailure(error) : error))
    .finally(() => {
      unsubscribe();
      call.abort();
    });

  runSignal.throwIfAborted();
  if (refusal !== '') throw new NodeFailure(`The model refused: ${clip(refusal, MAX_QUOTE_LENGTH)}`);
  const complaint = ending?.finishReason && CUT_SHORT[ending.finishReason];
  const word = ending?.finishReason === 'other' ? ` ("${clip(ending.rawFinishReason ?? '', MAX_QUOTE_LENGTH)}")` : '';
  if (complaint) throw new NodeFailure(complaint + word);
  if (isRetracted) throw new NodeFailure('The provider took back the answer that it had begun');
  think.flush();
  return { text, usage: ending?.usage ?? null };
}
