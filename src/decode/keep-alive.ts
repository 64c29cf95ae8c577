import { asString, type JsonObject } from '../core/json.ts';

const NAME = /^(?:ping|heartbeat|keep[-_]?alive)$/i;

/** Whether an event only keeps the connection open. */
export function isKeepAlive(eventType: string, payload?: JsonObject): boolean {
  return NAME.test(eventType) || NAME.test(asString(payload?.type));
}

export function isKeepAliveData(data: string): boolean {
  return data === '' || data === 'null' || data.startsWith(':') || NAME.test(data);
}
