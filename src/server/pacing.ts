import type { RequestListener } from 'node:http';

/** About as many as take one commit's wait to handle. */
const REQUESTS_PER_TURN = 16;

/** Spreads a burst of requests over turns of the event loop, so that tokens keep flowing between them. */
export function inTurns(listener: RequestListener): RequestListener {
  const waiting: Parameters<RequestListener>[] = [];
  let taken = 0;
  const take: RequestListener = (request, response) => {
    if (taken++ === 0) setImmediate(nextTurn);
    listener(request, response);
  };
  const nextTurn = (): void => {
    taken = 0;
    for (const [request, response] of waiting.splice(0, REQUESTS_PER_TURN)) take(request, response);
  };
  return (request, response) => {
    if (taken < REQUESTS_PER_TURN) take(request, response);
    else waiting.push([request, response]);
  };
}
