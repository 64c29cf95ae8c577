import { unescape as percentDecode } from 'node:querystring';
import { aiSdkDoor } from '../doors/ai-sdk/door.ts';
import { chatFramesDoor } from '../doors/chat-frames/door.ts';
import type { Door, ErrorShape, Route, Services } from '../doors/door.ts';
import { nl2sqlDoor } from '../doors/nl2sql/door.ts';
import { modelsDoor, openaiDoor } from '../doors/openai/door.ts';
import { responsesDoor } from '../doors/responses/door.ts';
import { runsDoor } from '../doors/runs/door.ts';
import type { Context } from './context.ts';
import type { DoorName } from './door-names.ts';
import { pageRoutes } from './page.ts';
import type { PublicReply, PublicRoute } from './transport.ts';

export type Target = { route: Route; errorShape: ErrorShape } | { route: PublicRoute; errorShape?: undefined };

const DOORS: Partial<Record<DoorName, ((services: Services) => Door)[]>> = {
  runs: [runsDoor],
  openai: [openaiDoor, modelsDoor],
  responses: [responsesDoor, modelsDoor],
  'ai-sdk': [aiSdkDoor],
  'chat-frames': [chatFramesDoor],
  nl2sql: [nl2sqlDoor],
  page: [modelsDoor],
};

/** The HTTP routes of the doors that are switched on. */
export class Routes {
  readonly #table: { method: string; pattern: RegExp; target: Target }[];

  constructor(context: Context) {
    const { doors, basePath } = context.settings;
    const opened = [...new Set(doors.flatMap((name) => DOORS[name] ?? []))].map((open) => open(context));
    const own = [
      ...(doors.includes('page') ? pageRoutes : []),
      ...(doors.includes('metrics') ? [metricsRoute(context)] : []),
    ];
    const targets: Target[] = [
      ...opened.flatMap(({ routes, errorShape }) => routes.map((route) => ({ route, errorShape }))),
      ...own.map((route) => ({ route })),
    ];
    this.#table = targets.map((target) => ({
      method: target.errorShape ? target.route.method : 'GET',
      pattern: patternOf(basePath + target.route.path),
      target,
    }));
  }

  find(requested: string, path: string): (Target & { id: string }) | undefined {
    const asked = requested === 'HEAD' ? 'GET' : requested;
    for (const { method, pattern, target } of this.#table) {
      const match = method === asked && pattern.exec(path);
      // Unlike `decodeURIComponent`, this does not throw on a broken escape.
      if (match) return { ...target, id: percentDecode(match[1] ?? '') };
    }
    return undefined;
  }
}

const WILDCARDS = new Map([
  [':id', '([^/]+)'],
  [':rest', '(.+)'],
]);

function patternOf(path: string): RegExp {
  const segments = path.split('/').map((part) => WILDCARDS.get(part) ?? RegExp.escape(part));
  return new RegExp(`^${segments.join('/')}$`);
}

function metricsRoute({ telemetry, relay, allowances }: Context): PublicRoute {
  const headers = { 'Content-Type': 'text/plain; version=0.0.4; charset=utf-8' };
  return {
    path: '/metrics',
    async serve(): Promise<PublicReply> {
      const held = { incoming: allowances.incoming.used, outgoing: allowances.outgoing.used };
      return { status: 200, headers, body: await telemetry.metrics({ ...relay.load, held }) };
    },
  };
}
