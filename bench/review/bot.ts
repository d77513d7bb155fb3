// The real server, queue and workers, between the GitHub stand-in and the real control plane.
import { startControlPlane } from '../../test/lab/control-plane.ts';
import { removeDirectories } from '../../test/support/git.ts';
import { tableOf } from './measure.ts';
import { oneApp, sharedBase } from './reviews.ts';
import { withBot } from './rig.ts';
import { PLACES, sharedBacklog, startWorker, waitingRollouts } from './rollouts.ts';
import { webhookLoad } from './webhooks.ts';

export async function measure() {
  const plane = await startControlPlane();
  try {
    const reviews = await withBot(plane, {}, async (rig) => {
      await startWorker(rig);
      return [
        ...(await oneApp(rig, 'declared')),
        ...(await oneApp(rig, 'discovered')),
        ...(await sharedBase(rig, 'bare')),
        ...(await sharedBase(rig, 'patched')),
      ];
    });
    const webhooks = await withBot(plane, {}, webhookLoad);
    const waiting = await withBot(plane, {}, async (rig) => {
      await startWorker(rig, '--only', 'review');
      return waitingRollouts(rig, plane);
    });
    const backlog = await withBot(plane, { concurrency: { rollouts: PLACES } }, async (rig) => {
      await startWorker(rig, '--only', 'review');
      return sharedBacklog(rig);
    });
    return tableOf('The bot', [...reviews, ...webhooks, ...waiting, ...backlog]);
  } finally {
    removeDirectories();
    await plane.stop();
  }
}
