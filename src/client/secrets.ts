import type { Failure } from '../core/stream-error.ts';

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
  const hide = (text: string): string => secrets.reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text);
  const { message, providerCode, cause } = failure;
  const causeLeaks = hide(String(cause)) !== String(cause);
  return {
    ...failure,
    message: hide(message),
    providerCode: providerCode && hide(providerCode),
    cause: causeLeaks ? undefined : cause,
  };
}
