-- ../handshakes.sv in VHDL. Its package is in a later file, and in a library of its own.
library ieee, shared_types;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use shared_types.types.all;

entity Handshakes is
  port (
    Clk, Rst : in std_logic;
    A_Vld : in boolean; A_Stall : buffer boolean;
    A_Item : in item_t; A_Op : in natural range 0 to 3; /* 2 is no operation; ( */
    A_Pair : in pair_t; A_Wide : in unsigned(99 downto 0);
    B_Vld_n : out std_logic; B_Rdy : in bit;
    B_Item : out item_t; B_Pair : out pair_t; B_Wide : out unsigned(99 downto 0);
    C_En, C_En_q : in std_logic; C_X, C_Late : in unsigned(7 downto 0);
    D_Sum : out unsigned(9 downto 0);
    E_Start : in std_logic; E_Count : in unsigned(2 downto 0);
    F_Done : out std_logic; F_Square : out unsigned(5 downto 0);
    G_Write : in std_logic; G_Full : out std_logic; G_Data : in std_logic_vector(0 to 3);
    H_Read : in std_logic; H_Empty : out std_logic; H_Data : out std_logic_vector(3 downto 0);
    I_Valid, I_First, I_Last : in std_logic; I_X : in unsigned(3 downto 0);
    J_Valid : out std_logic; J_Sum : out unsigned(7 downto 0);
    status : out std_logic_vector(3 downto 0) := (others => '0');
    nothing : in std_logic_vector(-1 downto 0)
  );
end;

architecture rtl of handshakes is
  signal late, later, busy : std_logic;
  signal x_q : unsigned(7 downto 0);
  signal count, left : unsigned(2 downto 0);
begin
  late <= clk;  -- a clock that loses deltas must not race with the inputs
  later <= late;
  a_stall <= b_vld_n = '0' and b_rdy = '0';
  h_empty <= not g_full;

  process (later) begin
    if rising_edge(later) then
      if not a_stall then
        b_vld_n <= '0' when a_vld else '1';
        case a_op is
          when 1 => b_item.value <= -a_item.value;
          when 3 => b_item.value <= shift_right(a_item.value, 1);
          when others => b_item.value <= a_item.value;
        end case;
        b_item.tag <= not a_item.tag;
        b_pair <= a_pair;
        b_wide <= a_wide + 1;
      end if;

      if c_en then x_q <= c_x; end if;
      if c_en_q then d_sum <= resize(x_q, 10) + c_late; end if;

      if e_start then
        count <= e_count; left <= e_count; f_square <= (others => '0'); f_done <= '0'; busy <= '1';
      elsif busy = '1' and left = 0 then
        f_done <= '1'; busy <= '0';
      elsif busy then
        left <= left - 1; f_square <= f_square + count;
      end if;

      if g_write then h_data <= g_data; end if;
      g_full <= not rst and (g_write or (g_full and not h_read));

      if i_valid then j_sum <= resize(i_x, 8) when i_first else j_sum + i_x; end if;
      j_valid <= not rst and i_valid and i_last;

      if rst then
        b_vld_n <= '1'; f_done <= '1'; busy <= '0';
      else
        assert not (g_write and g_full) report "written when full" severity error;
      end if;
    end if;
  end process;
end;
