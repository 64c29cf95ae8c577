import type { RunState } from '../store/records.ts';
import type { Sessions } from '../store/sessions.ts';
import { Refusal } from './refusal.ts';

/** The user may start a run while the others are being erased. That one goes in the next round. */
const MAX_ROUNDS = 4;

/** Stops a user's runs, and removes them with all the user's sessions. `stop` tells whether the run has ended. */
export async function eraseUser(
  sessions: Sessions,
  userId: string,
  stop: (run: RunState) => Promise<boolean>,
): Promise<void> {
  for (let round = 1; ; round++) {
    const stopped = await Promise.all((await sessions.runningOf(userId)).map(stop));
    if (await sessions.erase(userId)) return;
    if (round === MAX_ROUNDS || stopped.includes(false)) {
      throw new Refusal('session_busy', 'Sessions with a run under way are left, and the rest are erased. Try again.');
    }
  }
}
