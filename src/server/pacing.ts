import type { RequestListener } from 'node:http';

/** Handling this many takes a few milliseconds, which is as long as a token should wait. */
const REQUESTS_PER_TICK = 16;

/** Spreads a burst of requests over ticks of the event loop, so that tokens keep flowing between them. */
export function paced(listener: RequestListener): RequestListener {
  const waiting: Parameters<RequestListener>[] = [];
  let taken = 0;
  const take: RequestListener = (request, response) => {
    if (taken++ === 0) setImmediate(nextTick);
    listener(request, response);
  };
  const nextTick = (): void => {
    taken = 0;
    for (const [request, response] of waiting.splice(0, REQUESTS_PER_TICK)) take(request, response);
  };
  return (request, response) => {
    if (taken < REQUESTS_PER_TICK) take(request, response);
    else waiting.push([request, response]);
  };
}
