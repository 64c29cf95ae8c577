import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { endMessage } from '../../client/push-stream.ts';
import { parseJson } from '../../core/json.ts';
import type { User } from '../../core/user.ts';
import type { Reading } from '../../doors/door.ts';
import { validate } from '../../doors/fields.ts';
import { badRequest, RequestError } from '../../doors/request-error.ts';
import {
  type Frame,
  findRun,
  frame,
  frameId,
  parseChat,
  parseResume,
  pushShape,
} from '../../doors/websocket/frames.ts';
import { type Claim, FREE_BYTES, STRANGER } from '../budget.ts';
import type { Context } from '../context.ts';
import { chunkPacer } from '../pacing.ts';
import { overBudget, parseJsonBody } from '../request-body.ts';
import { traceOf } from '../trace.ts';
import { drop, PAUSE_BYTES, SocketChannel } from './channel.ts';
import type { LargeStrangers } from './large-strangers.ts';
import { peek } from './peek.ts';

const MAX_REQUESTS = 256;

/** One socket's requests. Runs go on when it closes. */
export class Connection {
  readonly #socket: WebSocket;
  readonly #request: IncomingMessage;
  readonly #context: Context;
  readonly #strangers: LargeStrangers;
  /** What each request that is being answered reads, by its id. */
  readonly #active = new Map<Frame['id'], Promise<Reading>>();
  readonly #channels = new Set<SocketChannel>();
  /** The message that is arriving. It is a stranger's until one of the socket's tokens has been checked. */
  #arriving: Claim;
  #owner = STRANGER;
  /** Messages are taken up in the order in which they came, though a large one takes longer to parse. */
  #order: Promise<unknown> = Promise.resolve();
  /** A question waits for the aborts before it, which free its session. */
  #stops: Promise<unknown> = Promise.resolve();
  #pending = 0;

  constructor(socket: WebSocket, request: IncomingMessage, context: Context, strangers: LargeStrangers) {
    this.#strangers = strangers;
    this.#socket = socket;
    this.#request = request;
    this.#context = context;
    this.#arriving = this.#newClaim();
  }

  /** `stream` carries the socket. ws does not tell how much of a message it has gathered, so the bytes are counted there. */
  listen(stream: Duplex): void {
    const socket = this.#socket;
    let arrived = 0;
    stream.prependListener('data', (chunk: Buffer) => {
      arrived += chunk.length;
      const isAdmitted = this.#owner !== STRANGER || this.#strangers.admits(arrived);
      if (!isAdmitted || !this.#arriving.resize(arrived)) drop(socket);
      socket.pause();
      chunkPacer.admit(() => socket.resume());
    });
    socket.on('message', (bytes: Buffer) => {
      arrived = 0;
      const claim = this.#arriving;
      this.#arriving = this.#newClaim();
      claim.force(bytes.length);
      // Only a client that sends without reading the replies gets this far.
      if (++this.#pending > 4 * MAX_REQUESTS) drop(socket);
      void this.#receive(bytes, claim).finally(() => this.#pending--);
    });
    // Control frames count too, and would add up on a socket that lives long and asks little.
    const forget = (payload: Buffer): void => {
      arrived = Math.max(arrived - payload.length - 6, 0);
    };
    socket.on('pong', forget).on('ping', forget);
    socket.on('ping', (payload) => socket.bufferedAmount < PAUSE_BYTES && socket.pong(payload));
    socket.on('close', () => {
      this.#arriving.release();
      for (const channel of this.#channels) channel.close();
    });
  }

  #newClaim(): Claim {
    return this.#context.allowances.incoming.claim(this.#owner, () => drop(this.#socket));
  }

  async #receive(bytes: Buffer, arrived: Claim): Promise<void> {
    const message: Message = { id: null, claim: arrived };
    const parsed = this.#order.then(() => this.#parse(bytes, message));
    this.#order = parsed.then(nothing, nothing);
    await parsed
      .then((request) => request && this.#handle(request, message.claim))
      .catch((thrown: unknown) => this.#refuse(message.id, thrown))
      .finally(() => message.claim.release());
  }

  /** A large message is parsed only once its token has been checked, and at its user's expense. */
  async #parse(bytes: Buffer, message: Message): Promise<Frame | undefined> {
    if (this.#socket.readyState !== this.#socket.OPEN) return undefined;
    const { incoming, heavyWork } = this.#context.allowances;
    if (bytes.length > FREE_BYTES) {
      const { id, token } = peek(bytes);
      message.id = frameId.safeParse(id).data ?? null;
      const user = await this.#userOf(token).catch((error: unknown) => {
        this.#strangers.wasted(bytes.length);
        throw error;
      });
      message.claim.release();
      message.claim = incoming.claim(user.id);
      if (!message.claim.resize(bytes.length)) throw overBudget();
    }
    return heavyWork.run(message.claim.owner, bytes.length, () => {
      // No number of a message goes upstream, and its id must be a number however long it is.
      const body = parseJsonBody(bytes, parseJson);
      message.id = frameId.safeParse(body.id).data ?? null;
      return validate(frame, body);
    });
  }

  async #handle(request: Frame, claim: Claim): Promise<void> {
    const { id, command } = request;
    if (command === 'ping') return this.#send({ id, code: 200, data: { pong: true } });
    if (command === 'abort') {
      const stopped = this.#stop(request);
      this.#stops = Promise.allSettled([this.#stops, stopped]).then(nothing);
      const reply = await stopped;
      return reply && this.#send(reply);
    }
    if (this.#active.size === MAX_REQUESTS) {
      throw new RequestError(429, 'too_many_requests', `A socket may have ${MAX_REQUESTS} requests at once`);
    }
    if (this.#active.has(id)) throw badRequest('id', 'is in use by a request that has not ended');

    const planned = this.#stops.then(async () => this.#plan(request, await this.#userOf(request.token), claim));
    // Recorded before any wait, so that an abort right behind it finds it.
    this.#active.set(id, planned);
    // Not awaited, so that the message can be let go while its answer is read.
    void this.#follow(id, planned);
    await planned.then(nothing, nothing);
  }

  /** Each request brings its own token, so an expired one is noticed on a socket that stays open. */
  async #userOf(token: Frame['token']): Promise<User> {
    const user = await this.#context.authenticate({ request: this.#request, token: token ?? undefined });
    this.#owner = user.id;
    return user;
  }

  async #plan(request: Frame, user: User, claim: Claim): Promise<Reading> {
    const { allowances, driver } = this.#context;
    allowances.checkRequests(user.id);
    if (request.command === 'resume') return parseResume(request, user, this.#context);
    const own = claim.owner === user.id ? claim : allowances.incoming.claim(user.id);
    return driver.start(parseChat(request, user, this.#context), {
      user,
      trace: traceOf(this.#request.headers),
      claim: own,
    });
  }

  async #follow(id: Frame['id'], planned: Promise<Reading>): Promise<void> {
    const { allowances, driver } = this.#context;
    using cleanUp = new DisposableStack();
    cleanUp.defer(() => this.#active.delete(id));
    try {
      const reading = await planned;
      if (this.#socket.readyState !== this.#socket.OPEN) return;
      cleanUp.defer(allowances.enter(reading.run.userId));
      const channel = new SocketChannel(this.#socket, allowances.outgoing, reading.run.userId);
      this.#channels.add(channel);
      cleanUp.defer(() => this.#channels.delete(channel));
      await driver.follow(reading, channel);
      await channel.closed;
    } catch (thrown) {
      this.#refuse(id, thrown);
    }
  }

  /** An abort names its run, or has the id of the request that is reading it, which then gets the ending. */
  async #stop(request: Frame): Promise<object | undefined> {
    const { id, data, token } = request;
    const active = this.#active.get(id);
    const run = await findRun(request, await this.#userOf(token), this.#context, data.run_id ?? (await active)?.run.id);
    await this.#context.relay.stop(run);
    return active ? undefined : { ...endMessage(id), run_id: run.id, session_id: run.sessionId };
  }

  #refuse(id: Message['id'], thrown: unknown): void {
    this.#send(pushShape(id, this.#context.driver.explain(thrown, traceOf(this.#request.headers))));
  }

  /** For a short reply. It counts as pending until it has left. */
  #send(message: object): void {
    this.#pending++;
    this.#socket.send(JSON.stringify(message), () => this.#pending--);
  }
}

/** What is known of a message so far. */
interface Message {
  id: Frame['id'] | null;
  claim: Claim;
}

function nothing(): void {}
