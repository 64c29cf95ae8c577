// Conventions of one vendor's in-house model gateway and chat server. No standard defines them, but applications
// built on that gateway rely on them, so they hold whichever dialect a stream is in.

/** Its codes for a login that has lapsed. They arrive in a body with status 200, and mean what a 401 means. */
export const LOGIN_CODES: ReadonlySet<string> = new Set(['UNAUTHORIZED', '5020', '5001']);

/** Its code for a spent token quota. Its clients clear the answer so far, and show the error's message instead. */
export const QUOTA_CODE = '5951';

/** Its models write this between their preliminary remarks and the reply. A session's history keeps only the reply. */
export const REPLY_MARKER = '__REPLY_START__';
