import type { Fetch } from '../../client/request.ts';

export interface NL2SQLQuestion {
  userQuestion: string;
  /** With `domain`, it selects the catalog. */
  bbk?: string;
  domain?: string;
  /** Sent as a Bearer header. */
  token?: string;
  /** Asks a tokenwire server for the nodes' notes too, such as the chosen tables. */
  verbose?: boolean;
}

export interface NL2SQLClientOptions {
  baseUrl: string | URL;
  /** Default `/nl2sql/generate`. */
  path?: string;
  /** Makes the JSON body. Default: `{user_question, bbk, domain}`. */
  body?: (question: NL2SQLQuestion) => object;
  headers?: Record<string, string>;
  /** How often to ask again after a 429 or a 503. Default 3. */
  maxRetries?: number;
  /** How long to wait for any byte. Default 60 s. */
  idleTimeoutMs?: number;
  fetch?: Fetch;
}

export function urlOf({ baseUrl, path = '/nl2sql/generate' }: NL2SQLClientOptions): string {
  if (typeof baseUrl !== 'string' && !(baseUrl instanceof URL)) {
    throw new TypeError('baseUrl is required, such as "http://localhost:8000"');
  }
  return String(baseUrl).replace(/\/+$/, '') + path.replace(/^\/?(?=.)/, '/');
}

export function bodyOf({ body }: NL2SQLClientOptions, question: NL2SQLQuestion): string {
  const { userQuestion, bbk, domain, verbose } = question;
  if (typeof userQuestion !== 'string') throw new TypeError('userQuestion must be a string');
  return JSON.stringify(body?.(question) ?? { user_question: userQuestion, bbk, domain, verbose });
}
