// tokenwire needs no setting here. These keep Next from writing an AGENTS.md and from looking online for upgrades.
export default { agentRules: false, experimental: { agentUpgrade: false } };
