-- For each address that comes in, it reads one word over AXI4-Lite, and gives that word.
library ieee;
use ieee.std_logic_1164.all;

entity fetcher is
  port (
    clk_i, rst_ni : in  std_logic;
    s_axis_tvalid : in  std_logic;
    s_axis_tready : out std_logic;
    s_axis_tdata  : in  std_logic_vector(31 downto 0);
    m_axis_tvalid : out std_logic;
    m_axis_tready : in  std_logic;
    m_axis_tdata  : out std_logic_vector(31 downto 0);
    m_axi_arvalid : out std_logic;
    m_axi_arready : in  std_logic;
    m_axi_araddr  : out std_logic_vector(31 downto 0);
    m_axi_rvalid  : in  std_logic;
    m_axi_rready  : out std_logic;
    m_axi_rdata   : in  std_logic_vector(31 downto 0)
  );
end entity;

architecture rtl of fetcher is
begin
  m_axi_arvalid <= s_axis_tvalid;
  s_axis_tready <= m_axi_arready;
  m_axi_araddr  <= s_axis_tdata;
  m_axis_tvalid <= m_axi_rvalid;
  m_axi_rready  <= m_axis_tready;
  m_axis_tdata  <= m_axi_rdata;
end architecture;
