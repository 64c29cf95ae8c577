import { randomBytes, randomUUID } from 'node:crypto';
import type { Answer } from '../core/answer.ts';
import type { StreamEvent } from '../core/events.ts';
import type { JsonObject } from '../core/json.ts';
import type { Message } from '../core/messages.ts';
import { textOf } from '../core/messages.ts';
import { deserialiseEvent } from '../core/serialise.ts';
import { StreamError } from '../core/stream-error.ts';
import { LOCAL_USER, type User } from '../core/user.ts';
import type { Producer, ProducerInput } from '../providers/producer.ts';
import { buildPrompt, splitSystem, withSignatures } from '../sessions/history.ts';
import type { Admission, Idempotency, RunLimits } from '../store/admission.ts';
import type { RunRecord, RunState } from '../store/records.ts';
import type { StopReason } from '../store/schema.ts';
import type { Sessions } from '../store/sessions.ts';
import type { Store } from '../store/store.ts';
import type { UsageLedger } from '../store/usage.ts';
import { eraseUser } from './erasure.ts';
import { Instance } from './instance.ts';
import type { Outlet, Reader } from './reader.ts';
import { replay } from './reaper.ts';
import { checkScope, notFound, Refusal } from './refusal.ts';
import type { Limits, Observer } from './types.ts';
import { atMost, until } from './waiting.ts';

export interface RunRequest
  extends Omit<ProducerInput, 'model' | 'attempts' | 'historyLength' | 'runId' | 'sessionId'> {
  /** A session that the user has not used before is started. */
  sessionId?: string;
  model: { name: string; producer: Producer };
  /** What the prompt holds before the new messages. Default: the session's history. */
  history?: Message[];
  /** Names the question. Asked again, as after an edit, it takes the place of its turn and those after it. */
  messageKey?: string;
  /** Stop the session's run, if it has one, instead of refusing. */
  stopsPrevious?: boolean;
  /** What the user must be granted to read the run later. */
  scope?: string;
  /** Store no prompt and no session, and delete the run when its log expires. `sessionId` is then ignored. */
  isUnlisted?: boolean;
  /** Kept with the run for the door that started it, unless the run is unlisted. */
  doorData?: JsonObject;
  /** Whether the client can take back output at a `reset`. */
  canReset?: boolean;
  idempotency?: Idempotency;
  requestId?: string;
  traceId?: string;
}

export type AnsweredRun = RunRecord & { answer: Answer };

const DEFAULT_RUNS_PER_USER = 8;
const MAX_TITLE_LENGTH = 80;
/** How long a Stop waits to report the ending. An owner that has crashed takes longer. */
const STOP_WAIT_MS = 3000;
/** Of several questions that come at once in one session, each stops the one before it. */
const MAX_STOPS = 8;
/** For each step of closing, since a store that hangs must not hang a deploy. */
const CLOSE_GRACE_MS = 3000;

/** What the doors call. Every method takes the user, and treats another user's runs and sessions as absent. */
export class Relay {
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #instance: Instance;
  #admitting = 0;
  #isDraining = false;

  static async start(store: Store, limits: Limits, observer: Observer): Promise<Relay> {
    try {
      return new Relay(store, limits, await Instance.start(store, limits, observer));
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  private constructor(store: Store, limits: Limits, instance: Instance) {
    this.#store = store;
    this.#limits = limits;
    this.#instance = instance;
  }

  get sessions(): Sessions {
    return this.#store.sessions;
  }

  get usage(): UsageLedger {
    return this.#store.usage;
  }

  get status(): 'ready' | 'draining' | 'store_unavailable' {
    if (this.#isDraining) return 'draining';
    return this.#instance.isHealthy ? 'ready' : 'store_unavailable';
  }

  get load(): { runs: number; readers: number } {
    return { runs: this.#instance.runs.size, readers: this.#instance.delivery.readerCount };
  }

  /** Starts a run, or finds the one that the same request started before. */
  async startRun(request: RunRequest): Promise<RunState & { isNew: boolean }> {
    this.#admitting++;
    try {
      let admission = await this.#admit(request);
      for (let stops = 0; admission.outcome === 'session_busy' && request.stopsPrevious && stops < MAX_STOPS; stops++) {
        if (!(await this.stop(admission.run, STOP_WAIT_MS, 'superseded'))) break;
        admission = await this.#admit(request);
      }
      if (admission.outcome === 'admitted') this.#produce(request, admission);
      else if (admission.outcome !== 'repeated') throw this.#refusalOf(admission, request.user);
      return { ...admission.run, isNew: admission.outcome === 'admitted' };
    } finally {
      this.#admitting--;
    }
  }

  /** The run that the same request started before, if there is one. */
  async findRepeated(user: User, idempotency: Idempotency): Promise<RunState | undefined> {
    const admission = await this.#store.runs.findRepeated(user.id, idempotency);
    if (admission === undefined || admission.outcome === 'repeated') return admission?.run;
    throw this.#refusalOf(admission, user);
  }

  async findRun(user: User, runId: string): Promise<RunState> {
    return readable(user, this.#instance.runs.get(runId)?.state ?? (await this.#store.runs.state(runId)));
  }

  async getRun(user: User, runId: string): Promise<AnsweredRun> {
    return this.#store.reads.run(
      user.id,
      async () => {
        // Another user's run is refused before its text is read.
        await this.findRun(user, runId);
        return this.#answered(readable(user, await this.#store.runs.get(runId)));
      },
      ({ size }) => size,
    );
  }

  /** Gives a run that is under way the answer that it has stored so far, its timing and its attempts. */
  withAnswer(run: RunRecord): Promise<AnsweredRun> {
    return run.answer === null ? this.#store.reads.run(run.userId, () => this.#answered(run)) : this.#answered(run);
  }

  async #answered(run: RunRecord): Promise<AnsweredRun> {
    if (run.answer !== null) return { ...run, answer: run.answer };
    const own = this.#instance.runs.get(run.id);
    const [timing, attempts] = [own?.timeline.build() ?? null, own?.attempts ?? []];
    return { ...run, timing, attempts, answer: (await replay(this.#store.logs, run.id)).build() };
  }

  /** Passes on every event that the run has stored so far. There are none once its log has expired. */
  replay(run: RunState, onEvent: (event: StreamEvent) => void): Promise<void> {
    return this.#store.reads.run(run.userId, async () => {
      for await (const { events } of this.#store.logs.pages(run.id))
        for (const line of events) onEvent(deserialiseEvent(line));
    });
  }

  /** Refuses a cursor that cannot be read from, and a reader past the limit. Call it before `read`, while a status can still be sent. */
  async admitReader(run: RunState, cursor: number): Promise<void> {
    if (!run.hasLog) throw new Refusal('log_expired', "The run's events have expired. Its answer is still stored.");
    const ownHead = this.#instance.runs.get(run.id)?.committedSeq ?? 0;
    const { reads, logs } = this.#store;
    const readHead = async (): Promise<number> => (await logs.read(run.id, cursor))?.head ?? 0;
    if (cursor > ownHead && cursor > (run.lastSeq ?? (await reads.run(run.userId, readHead)))) {
      throw new Refusal('bad_cursor', `The run has no event ${cursor}`);
    }
    const { maxReadersPerRun } = this.#limits;
    if (!this.#instance.delivery.reserve(run.id, maxReadersPerRun)) {
      throw new Refusal('too_many_readers', `The run has reached the limit of ${maxReadersPerRun} readers`);
    }
  }

  /** Sends the run's events after the cursor to the outlet. Close the reader when its client leaves. */
  read(run: RunState, cursor: number, outlet: Outlet): Reader {
    const reader = this.#instance.delivery.add(run, cursor, outlet);
    if (this.#instance.runs.get(run.id)?.committedSeq !== cursor) reader.catchUp();
    return reader;
  }

  hasReaders(run: RunState): boolean {
    return this.#instance.delivery.readersOf(run.id) > 0;
  }

  /** Notes that a client with no cursor was sent the ending. If the note is lost, the client is sent it again. */
  markDelivered(run: RunState): void {
    this.#store.runs.markDelivered(run.id).catch(() => {});
  }

  /** Stops a run on whichever instance has it, and tells whether its ending was stored in time. */
  async stop(run: RunState, waitMs: number = STOP_WAIT_MS, reason: StopReason = 'stopped'): Promise<boolean> {
    if (run.status !== 'running') return true;
    const own = this.#instance.runs.get(run.id);
    if (own) own.cancel(reason);
    else await this.#store.runs.requestStop(run, reason);
    return until(waitMs, async () => (await this.#store.runs.state(run.id))?.status !== 'running');
  }

  async deleteSession(userId: string, sessionId: string): Promise<void> {
    for (let attempt = 0; ; attempt++) {
      const outcome = await this.#store.sessions.delete(userId, sessionId);
      if (outcome === 'deleted') return;
      if (outcome === 'absent') throw notFound('session');
      // The wait covers the lease of an owner that has crashed.
      if (attempt === 3 || !(await this.stop(outcome, this.#limits.leaseMs + STOP_WAIT_MS))) {
        throw new Refusal('session_busy', "The session's run would not stop. Try again.", outcome.id);
      }
    }
  }

  /** Stops a user's runs, and removes them with all the user's sessions. */
  eraseUser(userId: string): Promise<void> {
    return eraseUser(this.#store.sessions, userId, (run) => this.stop(run, this.#limits.leaseMs + STOP_WAIT_MS));
  }

  /** Refuses new runs, lets those under way finish or interrupts them at the deadline, and ends all readers. */
  async close(drainMs: number, signal?: AbortSignal): Promise<void> {
    this.#isDraining = true;
    const { runs, delivery } = this.#instance;
    const isIdle = (): boolean => runs.size === 0 && this.#admitting === 0;
    await until(drainMs, () => isIdle() || signal?.aborted === true);
    for (const run of runs.values()) {
      run.stop('interrupted', { code: 'interrupted', message: 'The relay shut down before the answer ended' });
    }
    await until(CLOSE_GRACE_MS, isIdle);
    await atMost(CLOSE_GRACE_MS, this.#instance.close());
    delivery.dismiss(
      new StreamError({ code: 'truncated', message: 'This instance is shutting down, and the run goes on elsewhere' }),
    );
    await atMost(CLOSE_GRACE_MS, this.#store.close());
  }

  async #admit(request: RunRequest): Promise<Admission> {
    const { user, model, idempotency, messageKey, scope, isUnlisted } = request;
    const [sessionId, messages] = isUnlisted ? [undefined, []] : [request.sessionId, request.messages];
    const { runs } = this.#store;
    const instanceId = this.#instance.id;
    if (this.#isDraining || instanceId === undefined) {
      return (idempotency && (await runs.findRepeated(user.id, idempotency))) ?? { outcome: 'fenced' };
    }
    // Short, because the journal repeats it for every token.
    const id = randomBytes(12).toString('hex');
    const [system] = splitSystem(messages);
    const run = {
      id,
      userId: user.id,
      sessionId: sessionId ?? randomUUID(),
      instanceId,
      model: model.name,
      idempotency,
      doorData: isUnlisted ? undefined : request.doorData,
      system,
    };
    try {
      return await runs.admit(
        { ...run, messageKey, scope, isUnlisted, input: messages, title: titleOf(messages) },
        this.#runLimitsOf(user),
      );
    } catch (error) {
      this.#instance.doubtful.add(id);
      throw error;
    }
  }

  #produce(request: RunRequest, { run: state, turn, system }: Extract<Admission, { outcome: 'admitted' }>): void {
    const {
      model,
      messages: input,
      history,
      requestId,
      traceId,
      params,
      body,
      user,
      traceHeaders,
      thinkTags,
    } = request;
    const { id: runId, sessionId } = state;
    const current = { userId: user.id, sessionId, turn, messages: splitSystem(input)[1] };
    const promptOf = async (): Promise<Message[]> => {
      const prompt =
        history || request.isUnlisted
          ? [...(history ?? []), ...input]
          : [...system, ...(await buildPrompt(this.#store.sessions, current, this.#limits.maxHistoryChars))];
      return withSignatures(this.#store, current, prompt);
    };
    const run = this.#instance.own(state, { model: model.name, input, requestId, traceId, canReset: request.canReset });
    void run?.produce(async (emit, signal) => {
      const messages = await promptOf();
      const historyLength = messages.length - current.messages.length;
      const asked = { model: model.name, params, body, user, runId, sessionId, traceHeaders, thinkTags };
      return model.producer({ ...asked, messages, historyLength, attempts: run.attempts }, emit, signal);
    });
  }

  #runLimitsOf(user: User): RunLimits {
    const { maxRuns, maxRunsPerUser = user === LOCAL_USER ? maxRuns : DEFAULT_RUNS_PER_USER } = this.#limits;
    return { maxRuns, maxRunsPerUser };
  }

  #refusalOf(admission: Admission, user: User): Refusal {
    const { maxRuns, maxRunsPerUser } = this.#runLimitsOf(user);
    switch (admission.outcome) {
      case 'session_busy':
        return new Refusal(
          'session_busy',
          'The session has a run under way: wait for it, or cancel it',
          admission.run.id,
        );
      case 'key_reused':
        return new Refusal('idempotency_key_reused', 'This Idempotency-Key was used with another body');
      case 'too_many_runs':
        return new Refusal('too_many_runs', `The relay has reached its limit of ${maxRuns} runs at once`);
      case 'too_many_user_runs':
        return new Refusal('too_many_runs', `You have reached the limit of ${maxRunsPerUser} runs at once`);
      default:
        return new Refusal(
          'unavailable',
          this.#isDraining ? 'This instance is shutting down' : 'This instance has no lease on its store',
        );
    }
  }
}

function readable<Run extends RunState>(user: User, run: Run | undefined): Run {
  if (run?.userId !== user.id) throw notFound('run');
  checkScope(user, run.scope);
  return run;
}

function titleOf(messages: Message[]): string {
  const question = messages.find(({ role }) => role === 'user');
  const text = question
    ? textOf(question)
        .trimStart()
        .slice(0, 2 * MAX_TITLE_LENGTH)
    : '';
  return [...text.replace(/\s+/g, ' ')].slice(0, MAX_TITLE_LENGTH).join('').trimEnd();
}
