import type { Dispatcher } from 'undici';
import { secretsOf } from '../client/secrets.ts';
import type { JsonObject } from '../core/json.ts';
import { exchange, type Listener, type Outcome } from './exchange.ts';
import { Health } from './health.ts';
import { type ModelRequest, type UpstreamKind, withoutNulls } from './kinds/kind.ts';
import { KINDS } from './kinds/registry.ts';
import type { ProducerInput } from './producer.ts';
import { repairPrompt } from './repair.ts';
import type { UpstreamSettings } from './settings.ts';

/** OpenAI's models are silent while they reason, and Ollama is while it loads one. */
const FIRST_PIECE_TIMEOUT_MS = 600_000;

/** One model at one address: how to write a request for it, and how to send one. */
export class Upstream {
  /** The name that clients use. */
  readonly name: string;
  readonly settings: UpstreamSettings;
  readonly kind: UpstreamKind;
  readonly health: Health;
  readonly #dispatcher: Dispatcher;
  readonly #url: URL;
  readonly #secrets: string[];

  constructor(name: string, settings: UpstreamSettings, dispatcher: Dispatcher) {
    this.name = name;
    this.settings = settings;
    this.kind = KINDS[settings.kind];
    this.#dispatcher = dispatcher;
    const keys = [settings.apiKey].flat();
    this.health = new Health(keys);
    const url = new URL(settings.url);
    url.pathname = this.kind.path(url.pathname);
    this.#url = url;
    this.#secrets = [
      ...keys.flatMap((key) => secretsOf(url, Object.entries(this.#headersWith(key)))),
      url.origin,
      // A host such as `model` is also an ordinary word.
      ...(/[.:]/.test(url.host) ? [url.host] : []),
    ];
  }

  requestFor({ messages, params: asked, user }: ProducerInput): ModelRequest {
    const { kind, settings } = this;
    // A null in the settings takes out a default that the upstream refuses. A client's leaves the settings as they are.
    const params = { ...settings.params, ...withoutNulls(asked) };
    const prompt = kind.isPlain ? messages : repairPrompt(messages, params.tools, kind.callId);
    return { model: settings.model ?? this.name, stream: settings.stream, messages: prompt, params, user };
  }

  send(request: ModelRequest, apiKey: string | undefined, input: ProducerInput, listener: Listener): Promise<Outcome> {
    const { kind, settings } = this;
    const { base64, cumulative, idleTimeoutMs } = settings;
    return exchange(
      this.#dispatcher,
      {
        url: this.#url,
        headers: { ...input.traceHeaders, ...this.#headersWith(apiKey) },
        body: serialise(withoutNulls(kind.body(request))),
        dialect: settings.dialect ?? kind.dialect(base64),
        base64,
        cumulative,
        thinkTags: settings.thinkTags ?? input.thinkTags ?? !kind.isPlain,
        idleTimeoutMs,
        firstPieceTimeoutMs: settings.firstPieceTimeoutMs ?? Math.max(FIRST_PIECE_TIMEOUT_MS, idleTimeoutMs ?? 0),
        secrets: this.#secrets,
        endsByClosing: kind.isPlain === true,
      },
      listener,
    );
  }

  #headersWith(apiKey: string | undefined): Record<string, string> {
    return {
      'content-type': 'application/json',
      accept: this.settings.stream ? 'text/event-stream' : 'application/json',
      ...this.kind.headers(apiKey),
      ...this.settings.headers,
    };
  }
}

/** Text that was cut inside an emoji holds half a surrogate pair, and providers refuse the whole request for it. */
function serialise(body: JsonObject): string {
  const json = JSON.stringify(body);
  // `JSON.stringify` escapes no surrogate but a lone one.
  if (!json.includes('\\ud')) return json;
  return JSON.stringify(body, (_, value: unknown) => (typeof value === 'string' ? value.toWellFormed() : value));
}
