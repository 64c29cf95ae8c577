import { getHeapStatistics } from 'node:v8';
import { LOCAL_USER } from '../core/user.ts';
import { RequestError } from '../doors/request-error.ts';
import { Budget, STRANGER } from './budget.ts';
import { HeavyWork } from './heavy-work.ts';
import { hasAuth, type Settings } from './options.ts';

/** A user's share of a budget. */
const SHARE = 1 / 4;
const DEFAULT_REQUESTS_PER_USER = 2500;

/** What callers may take of this process, so that none of them can exhaust it or hold up the others. */
export class Allowances {
  /** Bodies and frames, and the prompts of the runs under way. */
  readonly incoming: Budget;
  /** What clients have been sent and have not taken yet. */
  readonly outgoing: Budget;
  readonly heavyWork: HeavyWork;
  readonly #maxRequestsOf: (userId: string) => number;
  readonly #requests = new Map<string, number>();

  constructor(settings: Settings) {
    // By owner, because an application may bring users to a relay whose settings have no auth.
    const isAlone = (owner: string): boolean => !hasAuth(settings) && (owner === LOCAL_USER.id || owner === STRANGER);
    // Node sizes the heap by the machine or the container. A prompt lies in it several times over: as text, parsed, and
    // written out again. What waits to be sent lies outside it, once.
    const heap = getHeapStatistics().heap_size_limit;
    const { maxIncomingBytes = heap / 8, maxOutgoingBytes = heap / 2, maxRequestsPerUser } = settings.limits;
    const budgetOf = (total: number): Budget => new Budget(total, total * SHARE, isAlone);
    this.incoming = budgetOf(maxIncomingBytes);
    this.outgoing = budgetOf(maxOutgoingBytes);
    this.heavyWork = new HeavyWork(isAlone);
    this.#maxRequestsOf = (userId) => maxRequestsPerUser ?? (isAlone(userId) ? Infinity : DEFAULT_REQUESTS_PER_USER);
  }

  checkRequests(userId: string): void {
    const open = this.#requests.get(userId) ?? 0;
    if (open >= this.#maxRequestsOf(userId)) {
      throw new RequestError(429, 'too_many_requests', `You have reached the limit of ${open} open requests`);
    }
  }

  /** Counts a request as open, or throws a 429. Call the result when it closes. */
  enter(userId: string): () => void {
    this.checkRequests(userId);
    this.#requests.set(userId, (this.#requests.get(userId) ?? 0) + 1);
    return () => {
      const left = (this.#requests.get(userId) ?? 1) - 1;
      if (left === 0) this.#requests.delete(userId);
      else this.#requests.set(userId, left);
    };
  }
}
