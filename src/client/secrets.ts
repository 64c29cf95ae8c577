import type { Failure } from '../events/stream-error.ts';

const SECRET_NAME = /auth|key|token|secret|cookie|signature/i;
/** Hiding a shorter value would garble ordinary words. */
const MIN_SECRET_LENGTH = 8;

/** The credentials in a request, which a provider may repeat in its error message. */
export function secretsOf(url: string | URL, headers: Iterable<[string, string]>): string[] {
  const { password, searchParams } = new URL(url, 'http://relative.invalid');
  const named = [...headers, ...searchParams].filter(([name]) => SECRET_NAME.test(name));
  return [password, ...named.map(([, value]) => value.replace(/^(?:Bearer|Basic) +/i, ''))].filter(
    (secret) => secret.length >= MIN_SECRET_LENGTH,
  );
}

export function redact(failure: Failure, secrets: readonly string[]): Failure {
  const message = secrets.reduce((text, secret) => text.replaceAll(secret, '[redacted]'), failure.message);
  const causeLeaks = secrets.some((secret) => String(failure.cause).includes(secret));
  return { ...failure, message, cause: causeLeaks ? undefined : failure.cause };
}
