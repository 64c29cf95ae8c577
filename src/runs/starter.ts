import { randomBytes, randomUUID } from 'node:crypto';
import type { JsonObject } from '../core/json.ts';
import { type Message, textOf } from '../core/messages.ts';
import { LOCAL_USER, type User } from '../core/user.ts';
import type { Producer, ProducerInput } from '../providers/producer.ts';
import { buildPrompt, splitSystem, withSignatures } from '../sessions/history.ts';
import type { Admission, Idempotency, RunLimits } from '../store/admission.ts';
import type { RunState } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import type { Instance } from './instance.ts';
import { Refusal } from './refusal.ts';
import type { Limits } from './types.ts';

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

const DEFAULT_RUNS_PER_USER = 8;
const MAX_TITLE_LENGTH = 80;
/** Of several questions that come at once in one session, each stops the one before it. */
const MAX_STOPS = 8;

/** The start of a run's life: has the store admit it, makes its prompt, and sets its producer going. */
export class Starter {
  /** How many requests are between asking and having a run. */
  admitting = 0;
  /** Once set, no new run is admitted. */
  isDraining = false;
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #instance: Instance;
  readonly #supersede: (run: RunState) => Promise<boolean>;

  /** `supersede` stops a session's run for its next question, and tells whether it ended in time. */
  constructor(store: Store, limits: Limits, instance: Instance, supersede: (run: RunState) => Promise<boolean>) {
    this.#store = store;
    this.#limits = limits;
    this.#instance = instance;
    this.#supersede = supersede;
  }

  async start(request: RunRequest): Promise<RunState & { isNew: boolean }> {
    this.admitting++;
    try {
      let admission = await this.#admit(request);
      for (let stops = 0; admission.outcome === 'session_busy' && request.stopsPrevious && stops < MAX_STOPS; stops++) {
        if (!(await this.#supersede(admission.run))) break;
        admission = await this.#admit(request);
      }
      if (admission.outcome === 'admitted') this.#produce(request, admission);
      else if (admission.outcome !== 'repeated') throw this.#refusalOf(admission, request.user);
      return { ...admission.run, isNew: admission.outcome === 'admitted' };
    } finally {
      this.admitting--;
    }
  }

  async findRepeated(user: User, idempotency: Idempotency): Promise<RunState | undefined> {
    const admission = await this.#store.runs.findRepeated(user.id, idempotency);
    if (admission === undefined || admission.outcome === 'repeated') return admission?.run;
    throw this.#refusalOf(admission, user);
  }

  async #admit(request: RunRequest): Promise<Admission> {
    const { user, model, idempotency, messageKey, scope, isUnlisted } = request;
    const [sessionId, messages] = isUnlisted ? [undefined, []] : [request.sessionId, request.messages];
    const { runs } = this.#store;
    const instanceId = this.#instance.id;
    if (this.isDraining || instanceId === undefined) {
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
          this.isDraining ? 'This instance is shutting down' : 'This instance has no lease on its store',
        );
    }
  }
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
