// `/sync --override`: the hotfix in a freeze.

import { listOf } from '../../common/words.ts';
import type { Environment } from '../../config/repo-config.ts';
import { stateKey } from '../../forge/forge.ts';
import { hasRole } from '../../policy/permissions.ts';
import type { CarriedMerge, CommandResult } from '../../report/command-reply.ts';
import type { PendingOverride } from '../../store/store.ts';
import { timeOf } from '../bot.ts';
import { notify } from '../notify.ts';
import { pageUrl } from '../post.ts';
import { environmentOf } from '../repo.ts';
import type { Behind } from './carried.ts';
import { mergesFor, targetsBehind } from './carried.ts';
import { authoriseApps } from './owners.ts';
import type { Request } from './request.ts';
import { answeringRolloutId, answerWithRollout, authorise, Forbidden, Refused } from './request.ts';
export type SyncDraft = NonNullable<PendingOverride['draft']>;

function keyOfPending({ repo, origin: { thread }, actor }: Request): string {
  return `${stateKey(repo.ref)} ${thread ? `${thread.kind} ${thread.number}` : actor.id}`;
}

export function authoriseOverride({ role }: Request, { name, commands }: Environment): void {
  if (!commands.override)
    throw new Forbidden(`Nobody may override in ${name}: its commands.override is not set.`);
  if (!hasRole(role, commands.override))
    throw new Forbidden(`An override in ${name} needs the ${commands.override} role, and yours is ${role}.`);
}

async function startOverride(
  request: Request,
  environment: Environment,
  draft: SyncDraft,
): Promise<CommandResult> {
  const { bot, repo, actor } = request;
  const result = await answerWithRollout(request, environment, draft);
  const apps = draft.apps ?? [];
  await notify(bot, repo.ref, {
    event: 'override',
    repository: repo.ref.name,
    environment: environment.name,
    commit: draft.commit,
    apps,
    summary: `${actor.login} overrides the gates for ${listOf(apps, 5)}: ${draft.override}`,
    url: await pageUrl(bot, { repo: repo.ref, rollout: answeringRolloutId(request, environment.name) }),
    time: timeOf(bot),
  });
  return result;
}

/** Queues a `/sync`. An override that would carry other merges than the fix lists them first. */
export async function startSync(
  request: Request,
  environment: Environment,
  draft: SyncDraft,
): Promise<CommandResult> {
  const { bot, repo } = request;
  if (draft.override === undefined) return answerWithRollout(request, environment, draft);
  const tip = draft.preMerge?.base ?? draft.commit;
  const isChosen = ({ target }: Behind): boolean =>
    Boolean(draft.apps?.includes(target.app.name)) &&
    (draft.clusters?.includes(target.cluster ?? '') ?? true);
  const merges = await mergesFor(
    request,
    environment,
    tip,
    (await targetsBehind(request, environment, tip)).filter(isChosen),
  );
  const others: CarriedMerge[] = [];
  for (const merge of merges) {
    // A pull request that was rebased has landed as several commits.
    const isFix =
      !draft.preMerge &&
      (merge.commit === tip ||
        (draft.pull && (await repo.api.pullRequestOf(merge.commit))?.number === draft.pull));
    if (!isFix) others.push(merge);
  }
  const pending = {
    at: bot.clock.now(),
    environment: environment.name,
    draft: others.length > 0 ? draft : null,
  };
  await bot.store.overrides.put(keyOfPending(request), pending);
  return pending.draft
    ? { type: 'carries', environment: environment.name, merges: others }
    : startOverride(request, environment, draft);
}

/** Null unless this conversation had been shown an override's merges when the `/confirm` was written. */
export async function confirmOverride(request: Request, typed: string | null): Promise<CommandResult | null> {
  const { bot, repo, origin, pull } = request;
  const pending = await bot.store.overrides.get(keyOfPending(request));
  if (
    !pending?.draft ||
    pending.at > origin.writtenAt ||
    (typed ?? pending.environment.toLowerCase()) !== pending.environment.toLowerCase()
  )
    return null;
  const { draft } = pending;
  const environment = environmentOf(repo, pending.environment);
  await authorise(request, environment.commands, 'operate');
  authoriseOverride(request, environment);
  await authoriseApps(request, environment, draft.apps ?? []);
  if (draft.preMerge && (pull?.state !== 'open' || pull.head !== draft.commit))
    throw new Refused('The pull request has moved on since that override was asked for. Ask for it again.');
  const result = await startOverride(request, environment, draft);
  await bot.store.overrides.put(keyOfPending(request), { ...pending, draft: null });
  return result;
}
