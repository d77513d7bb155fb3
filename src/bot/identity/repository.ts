// Follows a repository through renames and transfers, by the forge's id.

import { messageOf } from '../../common/errors.ts';
import type { Project, ServerConfig } from '../../config/server-config.ts';
import type { Forge, RepoRef } from '../../forge/forge.ts';
import { projectNaming, projectOf } from '../../policy/project.ts';
import type { RepositoryRecord } from '../../state/repository.ts';
import { listRepositories } from '../../state/repository.ts';
import { type Bot, forgeOf } from '../bot.ts';
import { clustersFor } from '../clusters.ts';

/** A project that names a repository outright keeps it under a new name. A glob goes by the present name alone. */
export function projectFor(config: ServerConfig, { name, formerNames = [] }: RepoRef): Project | null {
  const naming = [name, ...formerNames].map((each) => projectNaming(config, each));
  return naming.find(Boolean) ?? projectOf(config, name);
}

/** A forge's repositories, each with its key and its former names. */
export async function learnRepositories(bot: Bot, forge: Forge): Promise<RepoRef[]> {
  const listed = await forge.repositories();
  const taken = new Set(listed.map(({ name }) => name));
  return Promise.all(listed.map((ref) => bot.store.repositories.learn(ref, taken)));
}

/** The newest that is known of a stored ref. */
export async function currentRef({ store }: Bot, ref: RepoRef): Promise<RepoRef> {
  return (await store.repositories.find(ref)) ?? ref;
}

/** The same for a job's ref, which may be a webhook's: the first news of a rename, or a late echo of the old name. */
export async function identify(bot: Bot, ref: RepoRef): Promise<RepoRef> {
  if (ref.id === undefined) return currentRef(bot, ref);
  const known = await bot.store.repositories.find(ref);
  if (known && (ref.key !== undefined || (known.name === ref.name && known.handle === ref.handle)))
    return known;
  if (!known) {
    const learned = await bot.store.repositories.learn(ref, new Set(), ref.formerNames);
    // Otherwise it has taken the name of a repository that must be found under its new one.
    if (learned.key === ref.name) return learned;
  }
  await learnRepositories(bot, forgeOf(bot, ref));
  return currentRef(bot, ref);
}

/** The repositories that have records in the clusters that can be read. */
export async function registeredRepositories(bot: Bot): Promise<RepositoryRecord[]> {
  const { config } = bot;
  const reachable = new Map(
    config.projects.flatMap((project) =>
      clustersFor(config, project).map(({ name }) => [name, project] as const),
    ),
  );
  const lists = [...reachable].map(async ([cluster, project]) => {
    try {
      return await listRepositories((await bot.clusters.reach(project, cluster)).state);
    } catch (error) {
      bot.log.warn({ cluster }, `Its repositories could not be read: ${messageOf(error)}`);
      return [];
    }
  });
  return (await Promise.all(lists)).flat();
}

/** Takes from the clusters the former names that Redis has lost. Gives the repositories that gained one. */
export async function restoreFormerNames(
  bot: Bot,
  refs: readonly RepoRef[],
  registered: readonly RepositoryRecord[],
): Promise<RepoRef[]> {
  const { store } = bot;
  const taken = new Set(refs.map(({ name }) => name));
  const gained: RepoRef[] = [];
  for (const { id, names } of registered) {
    const listed = refs.find((it) => it.id === id);
    // It may have been renamed while the clusters were read.
    const ref = listed && (await currentRef(bot, listed));
    if (
      ref &&
      names.some((name) => !taken.has(name) && name !== ref.name && !ref.formerNames?.includes(name))
    )
      gained.push(await store.repositories.learn(ref, taken, names));
  }
  return gained;
}
