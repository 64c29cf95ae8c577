const LARGE_LENGTH = 16 * 1024;

/** A slice goes to all of its readers in a row. This lets them share what is made of it, in place of a copy each. */
export function sharingResult<Input, Result extends { length: number }>(
  make: (input: Input) => Result,
): (input: Input) => Result {
  let lastInput: Input | undefined;
  let lastResult: Result | undefined;
  const forget = (): void => {
    lastInput = lastResult = undefined;
  };
  return (input) => {
    if (lastResult !== undefined && input === lastInput) return lastResult;
    const result = make(input);
    lastInput = input;
    lastResult = result;
    if (result.length > LARGE_LENGTH) queueMicrotask(forget);
    return result;
  };
}
