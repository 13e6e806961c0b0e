fabtop_embed(backend ssh_bootstrap_script ${PROJECT_SOURCE_DIR}/backend/sources/nodes/ssh/scripts/bootstrap.sh)
fabtop_embed(backend ssh_agent_script ${PROJECT_SOURCE_DIR}/backend/sources/nodes/ssh/scripts/agent.sh)
fabtop_embed(backend ssh_agent_awk ${PROJECT_SOURCE_DIR}/backend/sources/nodes/ssh/scripts/agent.awk)
