// From a pull request's webhook to its comment on the forge.

import assert from 'node:assert/strict';
import { eventually } from '../../test/lab/eventually.ts';
import type { Files, LabRepo } from '../../test/lab/forge/driver.ts';
import { watching } from '../../test/lab/watching.ts';
import { tempDirectory } from '../../test/support/git.ts';
import { above, bareBuilds, medians, type Row, ratio, seconds, timed } from './measure.ts';
import type { Rig } from './rig.ts';
import { discoveredFleet, fleet, names, type Overlays, overlay, smallApp } from './workloads.ts';

/** "No slower" allows for the spread between two medians of one thing. */
const NOISE = 1.1;

async function timeToComment({ forge, pending }: Rig, repo: LabRepo, files: Files, shown: string) {
  const branch = `change-${crypto.randomUUID()}`;
  const deliver = forge.faults.pauseWebhooks();
  await repo.commit(branch, files);
  const number = await repo.openPull(branch, { author: 'author' });
  const watch = watching(repo);
  let stop = () => {};
  const commented = new Promise((resolve) => {
    stop = repo.onChange(async () => (await watch.botComments(number)).length > 0 && resolve(null));
  });
  const time = await timed(() => {
    deliver();
    return Promise.race([commented, eventually(async () => (await watch.botComments(number)).length > 0)]);
  });
  stop();
  const comment = await watch.planComment(number);
  assert.ok(comment.includes(shown), comment);
  await repo.close(number);
  await forge.delivered();
  await eventually(async () => (await pending('review', 'control', 'outbox')) === 0);
  return time;
}

/** Each change is to an app that the worker has never rendered, and has its dry run on the cluster. */
export async function oneApp(rig: Rig, kind: 'declared' | 'discovered'): Promise<Row[]> {
  const warmed = async (count: number) => {
    const repo = await rig.forge.createRepo(
      `acme/${kind}-${count}`,
      kind === 'declared' ? fleet(count) : discoveredFleet(count),
    );
    const apps = names(count);
    const next = () => timeToComment(rig, repo, overlay(apps.pop()!, '2'), '`1` → `2`');
    await next();
    return next;
  };
  const root = tempDirectory(fleet(1));
  const time = await medians('one app', 9, {
    floor: () => bareBuilds(root, ['apps/app-0', 'apps/app-0']),
    small: await warmed(200),
    large: await warmed(2000),
  });
  return [
    {
      cells: [
        `One of 2,000 ${kind} apps, webhook to comment`,
        seconds(time.large),
        above(time.large, time.floor),
      ],
      target: ['at most + 0.3 s', time.large <= time.floor + 0.3],
    },
    {
      cells: [
        'The same among 200',
        seconds(time.small),
        `2,000 take ${ratio(time.large, time.small, 'this')}`,
      ],
      target: [`at most ${NOISE} ×`, time.large <= NOISE * time.small],
    },
  ];
}

/** Offline, as the floor is. The base's renders are cached after the first change, so 100 builds are needed. */
export async function sharedBase(rig: Rig, overlays: Overlays): Promise<Row[]> {
  const repo = await rig.forge.createRepo(`offline/${overlays}`, fleet(100, overlays));
  const root = tempDirectory(fleet(100, overlays));
  let tag = 1;
  const next = () => timeToComment(rig, repo, { 'base/all.yaml': smallApp(String(++tag)) }, `→ \`${tag}\``);
  await next();
  const directories = names(100).map((name) => `apps/${name}`);
  const time = await medians(`shared base, ${overlays}`, 3, {
    floor: () => bareBuilds(root, directories),
    review: next,
  });
  return [
    { cells: [`A base under 100 ${overlays} overlays: the floor, 100 builds`, seconds(time.floor), ''] },
    {
      cells: ['The same, webhook to comment', seconds(time.review), ratio(time.review, time.floor)],
      target: ['at most 1.2 ×', time.review <= 1.2 * time.floor],
    },
  ];
}
