import type { IncomingMessage } from 'node:http';
import type { WebSocket } from 'ws';
import { z } from 'zod';
import { errorMessage, pushStream } from '../../client/push-stream.ts';
import { asObject, parseJson } from '../../core/json.ts';
import { StreamError } from '../../core/stream-error.ts';
import type { User } from '../../core/user.ts';
import type { RunState } from '../../store/records.ts';
import type { Services } from '../context.ts';
import { badRequest, expectedError, HttpError, unexpectedError } from '../http-error.ts';
import { validate } from '../request-body.ts';
import { traceOf } from '../trace.ts';
import { checkUserId, question, sessionId } from '../../doors/fields.ts';
import { RunEvents } from './websocket-events.ts';

/** The close code that asks a client to connect again. */
export const RESTARTING = 1012;

const MAX_REQUESTS = 256;
/** With this much unread, replies wait for the client. */
const PAUSE_BYTES = 256 * 1024;

const requestId = z.union([z.string().max(256), z.number()], 'must be a string or a number');
const frame = z.looseObject({
  id: requestId,
  command: z.enum(['chat', 'resume', 'abort', 'ping'], 'must be one of: chat, resume, abort, ping'),
  token: z.string().nullish(),
  data: z
    .looseObject({
      input: question.optional(),
      session_id: sessionId.nullish(),
      model: z.string().nullish(),
      run_id: sessionId.optional(),
      after: z.int().nonnegative().default(0),
    })
    .prefault({}),
});

type Frame = z.output<typeof frame>;

/** One socket's requests, each pushed by `pushStream`. Runs go on when it closes. */
export class PushConnection {
  readonly #socket: WebSocket;
  readonly #request: IncomingMessage;
  readonly #services: Services;
  /** The run of each request that is being answered, by its id. */
  readonly #active = new Map<Frame['id'], Promise<RunState>>();
  readonly #readings = new Set<RunEvents>();
  /** A question waits for the aborts before it, which free its session. */
  #stops: Promise<void> = Promise.resolve();
  #pending = 0;

  constructor(socket: WebSocket, request: IncomingMessage, services: Services) {
    this.#socket = socket;
    this.#request = request;
    this.#services = services;
  }

  receive(text: string): void {
    if (this.#socket.readyState !== this.#socket.OPEN) return;
    const body = parseJson(text);
    const id = requestId.safeParse(asObject(body).id).data ?? null;
    // Only a client that sends without reading the replies gets this far.
    if (++this.#pending > 4 * MAX_REQUESTS) this.#socket.terminate();
    this.#handle(body)
      .catch((error: unknown) => this.#refuse(id, error))
      .finally(() => this.#pending--);
  }

  close(): void {
    for (const events of this.#readings) events.close();
  }

  async #handle(body: unknown): Promise<void> {
    const request = validate(frame, body);
    const { id, command } = request;
    if (command === 'ping') return this.#send({ id, code: 200, data: { pong: true } });
    if (command === 'abort') {
      const stopped = this.#stop(request);
      this.#stops = Promise.allSettled([this.#stops, stopped]).then(() => {});
      const reply = await stopped;
      return reply && this.#send(reply);
    }
    if (this.#active.size === MAX_REQUESTS) {
      throw new HttpError(429, 'too_many_requests', `A socket may have ${MAX_REQUESTS} requests at once`);
    }
    if (this.#active.has(id)) throw badRequest('id', 'is in use by a request that has not ended');

    // Recorded before any wait, so that an abort right behind it finds it.
    const found = this.#stops
      .then(() => this.#userOf(request))
      .then((user) => (command === 'chat' ? this.#start(user, request) : this.#find(user, request)));
    this.#active.set(id, found);
    try {
      await this.#push(id, await found, command === 'chat' ? 0 : request.data.after);
    } finally {
      this.#active.delete(id);
    }
  }

  /** Each request brings its own token, so an expired one is noticed on a socket that stays open. */
  async #userOf({ token, data }: Frame): Promise<User> {
    const user = await this.#services.authenticate({ request: this.#request, token: token ?? undefined });
    checkUserId(data.user_id, user);
    return user;
  }

  #start(user: User, { data: { input, session_id, model } }: Frame): Promise<RunState> {
    if (input === undefined) throw badRequest('data.input', 'is required');
    return this.#services.relay.startRun({
      ...traceOf(this.#request.headers),
      user,
      sessionId: session_id ?? undefined,
      messages: [{ role: 'user', content: input }],
      model: this.#services.models.find(model),
      params: {},
    });
  }

  #find(user: User, { data }: Frame): Promise<RunState> {
    if (data.run_id === undefined) throw badRequest('data.run_id', 'is required');
    return this.#services.relay.findRun(user, data.run_id);
  }

  /** Names its run, or has the id of the request that is reading it, which then gets the ending. */
  async #stop(request: Frame): Promise<object | undefined> {
    const { id, data } = request;
    const active = this.#active.get(id);
    const user = await this.#userOf(request);
    const run = await this.#find(user, { ...request, data: { ...data, run_id: data.run_id ?? (await active)?.id } });
    await this.#services.relay.stop(run);
    return active ? undefined : { id, code: 200, data: { ended: true }, run_id: run.id, session_id: run.sessionId };
  }

  async #push(id: Frame['id'], run: RunState, after: number): Promise<void> {
    const { relay } = this.#services;
    // A client that resumes at the very end is told the ending again.
    const cursor = after === run.lastSeq ? after - 1 : after;
    await relay.admitReader(run, cursor);
    if (this.#socket.readyState !== this.#socket.OPEN) return;
    const events = new RunEvents(relay, run, cursor);
    this.#readings.add(events);
    const send = (message: object): Promise<void> | undefined => {
      if (!events.isCutOff)
        return this.#send(Object.assign(message, { run_id: run.id, session_id: run.sessionId, seq: events.seq }));
      // The run has not ended, so neither an end nor an error would be true.
      this.#socket.close(RESTARTING);
      return undefined;
    };
    await pushStream(events, { id, send }).finally(() => this.#readings.delete(events));
  }

  #refuse(id: unknown, thrown: unknown): Promise<void> | undefined {
    const expected = expectedError(thrown);
    if (expected === undefined) this.#services.observer.trouble('A WebSocket request failed', thrown);
    const { status, code, message } = expected ?? unexpectedError(thrown);
    const error = new StreamError({
      code: status === 401 ? 'unauthorized' : 'provider',
      providerCode: code,
      status,
      message,
    });
    return this.#send(errorMessage(id, error));
  }

  #send(message: object): Promise<void> | undefined {
    const socket = this.#socket;
    const text = JSON.stringify(message);
    if (socket.bufferedAmount < PAUSE_BYTES) return void socket.send(text);
    return new Promise((resolve) => socket.send(text, () => resolve()));
  }
}
