/** Handling this many takes a few milliseconds, which is as long as a token should wait. */
const REQUESTS_PER_TICK = 16;

/** Spreads a burst of requests over ticks of the event loop, so that tokens keep flowing between them. */
export function paced<Request>(serve: (request: Request) => void): (request: Request) => void {
  const waiting: Request[] = [];
  let taken = 0;
  const take = (request: Request): void => {
    if (taken++ === 0) setImmediate(nextTick);
    serve(request);
  };
  const nextTick = (): void => {
    taken = 0;
    for (const request of waiting.splice(0, REQUESTS_PER_TICK)) take(request);
  };
  return (request) => {
    if (taken < REQUESTS_PER_TICK) take(request);
    else waiting.push(request);
  };
}
