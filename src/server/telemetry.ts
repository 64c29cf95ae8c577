import { destination, pino } from 'pino';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { reasonOf } from '../core/reason.ts';
import type { FinishedRun, Observer } from '../runs/types.ts';
import { atMost } from '../runs/waiting.ts';
import type { Settings } from './options.ts';
import type { Trace } from './trace.ts';

export type Logger = Exclude<Settings['logger'], false | undefined>;

const HOOK_GRACE_MS = 10_000;
const STATUSES = ['completed', 'cancelled', 'failed', 'interrupted'];

/** Logs, metrics and the `onFinish` hook. Nothing that it logs or counts holds a prompt, an answer or a key. */
export class Telemetry implements Observer {
  readonly logger: Logger;
  readonly #onFinish: Settings['onFinish'];
  readonly #hooks = new Set<Promise<unknown>>();
  readonly #registry = new Registry();
  readonly #runs = new Counter({ ...this.#metric('runs_total', 'Runs that have ended'), labelNames: ['status'] });
  readonly #tokens = new Counter({
    ...this.#metric('tokens_total', 'Tokens, as upstreams count them'),
    labelNames: ['kind'],
  });
  readonly #running = new Gauge(this.#metric('runs_running', 'Runs that this instance is producing'));
  readonly #readers = new Gauge(this.#metric('readers', 'Connections that are reading a run'));
  readonly #held = new Gauge({
    ...this.#metric('held_bytes', 'What callers hold of the two budgets'),
    labelNames: ['direction'],
  });
  readonly #attempts = new Counter({
    ...this.#metric('upstream_attempts_total', 'Requests to upstreams, counted when their run ends'),
    labelNames: ['model', 'outcome'],
  });
  readonly #memory = new Gauge({ ...this.#metric('', 'Resident memory size'), name: 'process_resident_memory_bytes' });
  readonly #firstToken = new Histogram({
    ...this.#metric('time_to_first_token_seconds', "From a run's admission to its first piece"),
    buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60],
  });
  readonly #commit = new Histogram({
    ...this.#metric('commit_seconds', 'Time that one commit of events takes'),
    buckets: [0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.25, 1, 5],
  });

  constructor({ logger, onFinish }: Settings) {
    const formatters = { level: (level: string) => ({ level }) };
    // A log that cannot be written, as on a full disk, must neither stop the relay nor hold it up.
    const stderr = destination({ dest: 2, sync: false, maxLength: 8 * 1024 * 1024 }).on('error', () => {});
    this.logger = logger || pino({ enabled: logger !== false, base: undefined, formatters }, stderr);
    this.#onFinish = onFinish;
    for (const status of STATUSES) this.#runs.inc({ status }, 0);
    for (const kind of ['input', 'output']) this.#tokens.inc({ kind }, 0);
  }

  served({ requestId, traceId }: Trace, fields: object): void {
    this.logger.info({ request_id: requestId, trace_id: traceId, ...fields }, 'Request');
  }

  firstToken(ms: number): void {
    this.#firstToken.observe(ms / 1000);
  }

  committed(ms: number): void {
    this.#commit.observe(ms / 1000);
  }

  finished(run: FinishedRun): void {
    const { id, status, model, answer, error, attempts, requestId, traceId } = run;
    this.#runs.inc({ status });
    for (const attempt of attempts)
      this.#attempts.inc({ model: attempt.model, outcome: attempt.error?.code ?? 'answered' });
    this.#tokens.inc({ kind: 'input' }, countOf(answer.usage?.inputTokens));
    this.#tokens.inc({ kind: 'output' }, countOf(answer.usage?.outputTokens));

    // A provider's own message may quote the prompt.
    const isOwnWording = error?.code === 'network' || error?.providerCode === 'upstream_unauthorized';
    const failure = error && {
      code: error.code,
      status: error.status,
      provider_code: error.providerCode?.slice(0, 64),
    };
    const fields = {
      request_id: requestId,
      trace_id: traceId,
      run_id: id,
      status,
      model,
      upstream: attempts.at(-1)?.model,
      attempts: attempts.length,
      usage: answer.usage,
      error: failure,
    };
    this.logger[status === 'failed' || status === 'interrupted' ? 'warn' : 'info'](
      fields,
      isOwnWording ? error.message : `Run ${status}`,
    );

    if (this.#onFinish === undefined) return;
    const hook = Promise.resolve(run)
      .then(this.#onFinish)
      .catch((cause: unknown) => this.threw(`onFinish failed for run ${id}`, cause))
      .finally(() => this.#hooks.delete(hook));
    this.#hooks.add(hook);
  }

  trouble(what: string, error?: unknown, fields: object = {}): void {
    this.logger.error(fields, error ? `${what}: ${reasonOf(error)}` : what);
  }

  /** Logs where it was thrown, but not its message, which may quote a prompt or a token. */
  threw(what: string, error: unknown, fields: object = {}): void {
    const frames =
      error instanceof Error ? error.stack?.slice(String(error).length).match(/(?<=^ +at ).*/gm) : undefined;
    this.logger.error(
      { ...fields, error: error instanceof Error ? error.name : typeof error, stack: frames?.slice(0, 5) },
      what,
    );
  }

  metrics(load: { runs: number; readers: number; held: Record<string, number> }): Promise<string> {
    this.#memory.set(process.memoryUsage.rss());
    this.#running.set(load.runs);
    this.#readers.set(load.readers);
    for (const [direction, bytes] of Object.entries(load.held)) this.#held.set({ direction }, bytes);
    return this.#registry.metrics();
  }

  /** Waits for the hooks that are still running. */
  async close(): Promise<void> {
    await atMost(HOOK_GRACE_MS, Promise.all(this.#hooks));
  }

  #metric(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `tokenwire_${name}`, help, registers: [this.#registry] };
  }
}

/** A counter throws on a negative or infinite figure, and an upstream may send one. */
function countOf(tokens: number | undefined): number {
  return tokens !== undefined && Number.isFinite(tokens) && tokens > 0 ? tokens : 0;
}
