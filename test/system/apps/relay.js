import { createRelay } from 'tokenwire/server';

// What the applications in this folder share. Each mounts the relay under /ai, and knows its user by a header.

export const port = Number(process.env.PORT);
export const openRelay = (options) => createRelay({ ...JSON.parse(process.env.SETTINGS), ...options });
