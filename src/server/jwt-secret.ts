/** RFC 7518 wants an HS256 key of 256 bits. A shorter one can be guessed offline from any token. */
export const MIN_SECRET_LENGTH = 32;

export const SECRET_RULE: string = `must be at least ${MIN_SECRET_LENGTH} characters, such as the output of: openssl rand -hex 32`;
