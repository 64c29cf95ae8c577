/** What the setting `doors` may name. The last two are served only where they are named. */
export const DOOR_NAMES = [
  'runs',
  'openai',
  'responses',
  'ai-sdk',
  'chat-frames',
  'websocket',
  'nl2sql',
  'page',
  'metrics',
] as const;

export type DoorName = (typeof DOOR_NAMES)[number];
