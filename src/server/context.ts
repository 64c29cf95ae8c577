import type { Services } from '../doors/door.ts';
import type { Allowances } from './allowances.ts';
import type { Authenticator } from './auth.ts';
import type { Driver } from './driver.ts';
import type { Settings } from './options.ts';
import type { Telemetry } from './telemetry.ts';

/** The parts of a relay that serve its requests, over HTTP and over WebSockets. */
export interface Context extends Services {
  settings: Settings;
  driver: Driver;
  allowances: Allowances;
  authenticate: Authenticator;
  telemetry: Telemetry;
}
